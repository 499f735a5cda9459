import random
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pysam
import pytest

from methstream.core import ffi, lib, pointer
from methstream.io.alignments import open_alignments
from methstream.io.output import write_output
from methstream.io.reference import Reference
from methstream.rescue.options import RescueOptions
from methstream.rescue.pipeline import rescue_reads, scoring_method
from methstream.rescue.scorer import candidate_batches, in_serial_order
from methstream.rescue.tally import RescueTally
from methstream.runtime import Runtime

CANDIDATE_FIELDS = [name for name, _ in ffi.typeof("ms_candidate").fields]


@dataclass
class Outcome:
    records: list
    tally: RescueTally
    candidates: list  # dicts of the fields, with "calls" and "score"
    evidence: list  # names of the unique reads that the scorer was offered
    unchanged: bool

    def places(self):
        return [(each["contig"], each["position"] + 1, "+-"[each["strand"]]) for each in self.candidates]

    def left(self):
        return {reason: count for reason, count in self.tally.left.items() if count}


class Bench:
    """A small genome, and runs of the pipeline on records written as SAM with spaces for tabs."""

    def __init__(self, folder):
        generator = random.Random(1)
        self.genome = {name: "".join(generator.choices("ACGT", k=5000)) for name in ("one", "rDNA", "one2")}
        self.fasta, self.input, self.output = folder / "ref.fa", folder / "in.bam", folder / "out.bam"
        self.write_genome()

    def write_genome(self):
        self.fasta.write_text("".join(f">{name}\n{bases}\n" for name, bases in self.genome.items()))

    def header(self, program=""):
        contigs = "".join(f"@SQ\tSN:{name}\tLN:{len(bases)}\n" for name, bases in self.genome.items())
        return pysam.AlignmentHeader.from_text(contigs + (f"@PG\t{program}\n" if program else ""))

    def parse(self, lines, program=""):
        return [pysam.AlignedSegment.fromstring("\t".join(line.split()), self.header(program)) for line in lines]

    def write(self, lines, program=""):
        records = sorted(self.parse(lines, program), key=lambda r: (r.reference_id % 2**32, r.reference_start))
        with pysam.AlignmentFile(self.input, "wb0", header=self.header(program)) as file:
            for record in records:
                file.write(record)
        return records

    def run(self, lines, best=None, program="", runtime=None, realigned=None, scorer=None, **options):
        """`best` maps the 1-based start of a candidate to its score, the others getting -20. None uses --method."""
        before, runtime = self.write(lines, program), runtime or Runtime()
        tally, candidates, evidence = RescueTally(), [], []
        options = RescueOptions(**options)
        method = scoring_method(options)

        def score(job):
            evidence.extend(name for block in job.unique_reads() for name in names_in(block))
            job = job._replace(candidates=list(job.candidates))
            batches = candidate_batches((block.copy() for block in job.candidates), runtime.chunk_sites)
            candidates.extend(each for batch in batches for each in unpack(batch))
            if best is None:
                scores = np.concatenate([*(in_serial_order(scorer(job), job) if scorer else method.score(job))])
            for each in candidates:
                each["score"] = scores[each["serial"]] if best is None else best.get(each["position"] + 1, -20)
            by_serial = sorted(candidates, key=lambda each: each["serial"])
            return (np.array([each["score"]], np.float32) for each in by_serial)

        is_binned = method.bins_qualities and best is None
        watched = method._replace(score=score, bins_qualities=is_binned, skips_hopeless=False)
        with Reference(self.fasta, runtime) as reference, open_alignments(self.input, reference, runtime) as reads:
            batches = rescue_reads(reads, reference, options, runtime, tally, method=watched, realigned=realigned)
            write_output(self.output, chain(reads.header.pieces(), batches), runtime, bgzf_level=0)
        after = list(pysam.AlignmentFile(self.output))
        unchanged = [record.to_string() for record in after] == [record.to_string() for record in before]
        return Outcome(after, tally, candidates, evidence, unchanged)


def names_in(block):
    data, at = block.tobytes(), 0
    while at < len(data):
        yield data[at + 36 : at + 35 + data[at + 12]].decode()
        at += 4 + int.from_bytes(data[at : at + 4], "little")


def unpack(batch):
    at = 0
    for serial in batch.serials:
        struct = ffi.cast("ms_candidate *", pointer(batch.data[at:]))
        found = {name: getattr(struct, name) for name in CANDIDATE_FIELDS}
        loaded = np.empty(struct.first_length + struct.second_length + 15, np.uint8)
        lib.ms_load_calls(struct, pointer(loaded))
        calls = loaded[:-15].tolist()
        found["calls"] = calls[: struct.first_length] + [0] * struct.gap + calls[struct.first_length :]
        assert (struct.serial, struct.contig) == (serial, batch.contig)
        assert batch.start <= struct.position <= batch.end - len(found["calls"])
        at += struct.size
        yield found
    assert at == len(batch.data)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
