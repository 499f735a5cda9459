"""The same simulated pairs through four aligners. No reference comes with them, so the truth in their names scores."""

from collections import defaultdict
from itertools import chain, combinations
from types import SimpleNamespace

import numpy as np
import pysam

from methstream.core import ffi, pointer
from methstream.io.alignments import open_alignments
from methstream.io.output import write_output
from methstream.rescue.options import RescueOptions
from methstream.rescue.pipeline import rescue_reads
from methstream.rescue.scorer import ScoringMethod, candidate_batches, in_serial_order
from methstream.rescue.tally import RescueTally
from methstream.runtime import Runtime
from methstream.sites import Contigs

FILES = ("bwameth.unsorted", "biscuit.unsorted", "bsbolt.unsorted", "gembs.position_sorted")


def reference_without_bases(path):
    bam = pysam.AlignmentFile(path)
    contigs = Contigs(bam.references)
    return SimpleNamespace(contigs=contigs, lengths=np.array(bam.lengths))


def rescue_to_true_places(path, folder):
    pysam.sort("-o", str(folder / "in.bam"), str(path))
    true_starts = defaultdict(list)
    for record in pysam.AlignmentFile(path):
        contig, span = record.query_name.partition("_")[2].split(":")
        true_starts[contig].append(int(span.split("-")[0]))

    def score(job):
        for batch in candidate_batches(job.candidates, 1000):
            starts, at = np.array(true_starts[reads.header.contigs.names[batch.contig]] or [0]), 0
            for serial in batch.serials:
                candidate = ffi.cast("ms_candidate *", pointer(batch.data[at:]))
                at += candidate.size
                yield np.array([serial]), np.array([0 if min(abs(starts - candidate.position)) < 100 else -np.inf])

    tally, runtime, reference = RescueTally(), Runtime(), reference_without_bases(path)
    with open_alignments(folder / "in.bam", reference, runtime) as reads:
        method = ScoringMethod(lambda job: in_serial_order(score(job), job), 0.9)
        batches = rescue_reads(reads, reference, RescueOptions(), runtime, tally, method=method)
        write_output(folder / "out.bam", chain(reads.header.pieces(), batches), runtime, bgzf_level=0)
    return tally, list(pysam.AlignmentFile(folder / "out.bam"))


def is_top(record):
    return any(tag in record.get_tags() for tag in (("YD", "f"), ("XG", "CT"), ("XB", "C")))


def test_a_rescued_read_is_written_as_other_aligners_write_it_there(shared, tmp_path):
    written, rescued = [], []
    for name in FILES:
        tally, records = rescue_to_true_places(shared / f"aligners/five-aligners/{name}.bam", tmp_path)
        assert tally.moved >= 2
        assert len([record for record in records if not record.flag & 0x900]) == tally.reads == 2000
        known = [record for record in records if not record.flag & 0x904 and ("YD", "u") not in record.get_tags()]
        keys = [(r.query_name, r.is_read2, r.reference_name, r.reference_start) for r in known]
        written.append({key: (r.query_sequence, r.qual, is_top(r)) for key, r in zip(keys, known, strict=True)})
        rescued.append({key for key, record in zip(keys, known, strict=True) if record.has_tag("rp")})
    compared = 0
    for one, other in combinations(range(len(FILES)), 2):
        for key in (rescued[one] | rescued[other]) & written[one].keys() & written[other].keys():
            assert written[one][key] == written[other][key]
            compared += 1
    assert compared > 100
