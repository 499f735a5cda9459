"""A target for each parser that is written in C. Given any bytes, it must finish or raise DataError.

The first byte of an input picks the options, and the rest is what the parser reads.
"""

from collections import deque
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from methstream.aligners.bismark import settings_of
from methstream.count.counter import count_cytosines
from methstream.count.options import CountOptions
from methstream.count.tally import CountTally
from methstream.errors import DataError
from methstream.io.alignments import open_alignments
from methstream.io.bam_header import BamHeader
from methstream.io.output import write_output
from methstream.io.reference import LETTERS, Reference
from methstream.rescue.bismark.bowtie2 import StrandSearch
from methstream.rescue.bismark.records import BismarkRecordMaker
from methstream.rescue.options import RescueOptions
from methstream.rescue.pipeline import rescue_reads
from methstream.runtime import Runtime
from methstream.simulate import Design, Simulation
from methstream.tables.formats import COUNT_FORMATS, INPUT_FORMATS, METHYLOME_FORMATS
from methstream.tables.reader import read_table
from methstream.tables.writer import write_table

GENOME = {"contigs": (9000, 3000), "repeat_share": 0.8, "identical_share": 1, "read_length": 40, "fragment_length": 70}
PROGRAMS = [
    b"",
    b"ID:bwa-meth",
    b"ID:Bismark",
    b"ID:biscuit",
    b"ID:GEM",
    b"ID:BSMAP",
    b"ID:bwa\tVN:BSB-1.6",
    b"ID:ABISMAL",
]


def drain(items):
    deque(items, maxlen=0)


class Target:
    def __init__(self, folder):
        self.path, self.runtime = folder / "input", Runtime(block_bytes=1 << 12)
        write_output(self.path, Simulation(Design(**GENOME), self.runtime).fasta(), self.runtime)
        self.reference = Reference(self.path, self.runtime)

    def save(self, data):
        self.path.unlink()  # overwriting would wait for the disk
        self.path.write_bytes(data)

    def accepts(self, data):
        try:
            self.parse(data[0] if data else 0, data[1:])
        except DataError:
            return False
        return True


class Fasta(Target):
    def seeds(self):
        return [b"\0>one two\nACGTNRacgt\nCCG\n>2\r\nGGC\r\n", b"\3>x\n" + b"ACGGT" * 40]

    def parse(self, choice, data):
        self.save(data)
        with Reference(self.path, Runtime(block_bytes=16 + choice)) as reference:
            for contig, length in enumerate(reference.lengths.tolist()[:20]):
                letters = reference.fetch(contig, 0, length, LETTERS).tobytes()
                assert reference.fetch(contig, 0, length).tolist() == [b"ACGT".find(base) % 5 for base in letters]


class Table(Target):
    def seeds(self):
        sites = next(iter(Simulation(Design(**GENOME), self.runtime).truth()))[:12]
        sites.total[:], sites.methylated[:] = 12, 5
        for name in COUNT_FORMATS | METHYLOME_FORMATS:
            write_table(self.path, [sites], name, self.runtime)
            text = self.path.read_bytes()
            yield from (b"\0" + text, b"\1" + text, b"\3" + text.replace(b"\t", b",").replace(b"\n", b"\r\n"))

    def parse(self, choice, data):
        self.save(data)
        formats = [None] * 8 + list(INPUT_FORMATS)
        for sites in read_table(
            self.path,
            self.runtime,
            reference=self.reference if choice & 1 else None,
            complete=bool(choice & 2),
            input_format=formats[(choice >> 2) % len(formats)],
        ):
            assert (sites.methylated <= sites.total).all() and (sites.position > 0).all()


class Bam(Target):
    """Inputs are raw records, since no mutation gets past the checksums of BGZF."""

    def seeds(self):
        for paired in (False, True):
            for candidates in ("xa", "secondary"):
                design = Design(**GENOME, depth=0.1, paired=paired, candidates=candidates)
                Simulation(design, self.runtime).write_bam(self.path)
                with open_alignments(self.path, self.reference, self.runtime) as alignments:
                    records = b"".join(alignments.batches())
                yield from (bytes([choice]) + records for choice in (0, 1, 9, 0x18))

    def opened(self, choice, records):
        program = PROGRAMS[choice & 7]
        header = BamHeader(b"@PG\t" + program + b"\n" if program else b"", self.reference.contigs)
        self.save(b"".join(header.pieces()) + records)
        return open_alignments(self.path, self.reference, self.runtime)


class Count(Bam):
    def parse(self, choice, data):
        lenient = {"min_mapq": 0, "keep_secondary": True, "keep_improper": True, "keep_unmapped": True}
        filtering = {"trim_r1_5prime": 3, "trim_r2_3prime": 2, "min_conversion": 0.5, "max_variant_share": 0.5}
        options = CountOptions(**(lenient if choice & 8 else {}), **(filtering if choice & 16 else {}))
        with self.opened(choice, data) as alignments:
            tally = CountTally(mbias=bool(choice & 16))
            for sites in count_cytosines(alignments, self.reference, options, self.runtime, tally):
                assert (sites.methylated <= sites.total).all()


class Rescue(Bam):
    def parse(self, choice, data):
        options = RescueOptions(method="bam-abs" if choice & 8 else "bayes", min_posterior=0, cutoff=0)
        with self.opened(choice, data) as alignments:
            records = b"".join(map(bytes, rescue_reads(alignments, self.reference, options, self.runtime)))
        try:
            with self.opened(choice, records) as alignments:
                drain(alignments.batches())
        except DataError as error:
            raise AssertionError(f"the output is not sound and sorted: {error}") from error


class Bowtie(Target):
    """The SAM lines that the Bismark route gets back from Bowtie 2."""

    def __init__(self, folder):
        super().__init__(folder)
        self.read = self.reference.fetch(0, 100, 120, LETTERS).tobytes()

    def seeds(self):
        contig = self.reference.contigs.names[0].encode() + b"_CT_converted"
        line = b"0\t%d\t%b\t101\t1\t%b\t*\t0\t0\t*\t*\tAS:i:0\tNM:i:%d\n"
        yield b"\0" + line % (0, contig, b"20M", 0) + line % (256, contig, b"5M1I1D14M", 2)
        yield b"\0" + line % (0, contig, b"20M", 0)
        yield b"\1" + line % (99, contig, b"20M", 0) + line % (147, contig, b"2S18M", 20)
        yield b"\0" + line % (4, b"*", b"*", 0)

    def parse(self, choice, data):
        contigs, mates = self.reference.contigs, 1 + choice % 2
        indexes = np.arange(len(contigs), dtype=np.int32)
        alignments = SimpleNamespace(header=BamHeader(b"", contigs), reference_index=indexes)
        search, bowtie2 = StrandSearch(bool(choice & 2), bool(choice & 4)), SimpleNamespace(other_genome=DataError)
        reads = b"\n".join([b"name", self.read, b"I" * len(self.read)] * mates)
        settings = replace(settings_of(alignments.header, mates == 2), names_strand=bool(choice & 8))
        BismarkRecordMaker([search], mates, settings, bowtie2, alignments, self.reference).records(0, reads, [data])


TARGETS = {target.__name__.lower(): target for target in (Fasta, Table, Count, Rescue, Bowtie)}
