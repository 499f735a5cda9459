"""Bisulfite reads whose truth is known, and the way that each aligner would write them."""

import re
from dataclasses import dataclass, replace

import pysam

TOP, BOTTOM = "+", "-"


def reverse_complement(bases):
    return bases[::-1].translate(str.maketrans("ACGT", "TGCA"))


@dataclass(frozen=True)
class Read:
    bases: str  # along the forward strand
    start: int = 0
    cigar: str = ""
    qualities: tuple | None = None
    contig: str = "chr1"
    fragment: str = "r"
    strand: str = TOP
    complementary: bool = False  # CTOT or CTOB
    number: int = 0  # 1 or 2 in a pair, as sequenced
    mate_start: int = -1
    template_length: int = 0
    mapq: int = 60
    extra_flags: int = 0
    extra_tags: tuple = ()

    @property
    def leftward(self):
        return (self.strand == BOTTOM) != self.complementary

    @property
    def operations(self):
        return [(int(n), kind) for n, kind in re.findall(r"(\d+)(\D)", self.cigar or f"{len(self.bases)}M")]


def paired(first, second):
    """Two reads as one fragment, with the strand and the name of the first."""
    shared = {"fragment": first.fragment, "strand": first.strand, "contig": first.contig}
    return [
        replace(first, number=1, mate_start=second.start),
        replace(second, number=2, mate_start=first.start, complementary=not first.complementary, **shared),
    ]


def random_genome(rng, lengths):
    """With soft masking, N and IUPAC letters."""
    letters, weights = "ACGTacgtNR", (20, 20, 20, 20, 4, 4, 4, 4, 1, 0.3)
    return {name: "".join(rng.choices(letters, weights, k=length)) for name, length in lengths.items()}


def random_cigar(rng, gaps):
    middle = f"{rng.randint(12, 30)}M"
    while rng.random() < gaps:
        gap = rng.choice([f"{rng.randint(1, 4)}I", f"{rng.randint(1, 6)}D", f"{rng.randint(1, 150)}N", "1P"])
        middle += f"{gap}{rng.randint(5, 30)}{rng.choice('M=X')}"
    before, after = (rng.choices(["", f"{rng.randint(1, 5)}S", "3H2S", "4H"], (1, gaps, gaps, gaps))[0] for _ in "ab")
    return before + middle + ("2S3H" if after == "3H2S" else after)


def sequenced(rng, sequence, read, errors, methylation=0.3):
    """Fill in the bases and qualities of a read whose place and CIGAR are set."""
    cytosine, converted = "CT" if read.strand == TOP else "GA"
    bases, position = [], read.start
    for length, kind in read.operations:
        if kind in "M=X":
            stretch = sequence[position : position + length].upper().replace("R", "A").ljust(length, "A")
            bases += [converted if base == cytosine and rng.random() > methylation else base for base in stretch]
        elif kind in "IS":
            bases += rng.choices("ACGT", k=length)
        position += length * (kind in "M=XDN")
    bases = [rng.choice("ACGTN") if rng.random() < errors else base for base in bases]
    return replace(read, bases="".join(bases), qualities=tuple(rng.choices((2, 5, 20, 37), (1, 1, 8, 8), k=len(bases))))


def random_reads(rng, genome, fragments, *, pairs=0.7, complementary=0.0, gaps=0.4, errors=0.03):
    """Pairs overlap, dovetail or lie apart, and some reads hang over the end of their contig."""
    reads = []
    for number in range(fragments):
        contig = rng.choices(list(genome), [len(sequence) for sequence in genome.values()])[0]
        last = len(genome[contig]) - 1
        first = Read("", rng.randint(0, last), random_cigar(rng, gaps), contig=contig, fragment=f"f{number}")
        first = replace(first, strand=rng.choice((TOP, BOTTOM)), complementary=rng.random() < complementary)
        fragment = [first]
        if rng.random() < pairs:
            start = min(max(first.start + rng.choice((0, rng.randint(-20, 20), rng.randint(-150, 150))), 0), last)
            fragment = paired(first, Read("", start, random_cigar(rng, gaps)))
        reads += [sequenced(rng, genome[contig], read, errors) for read in fragment]
    return reads


def _by_strand(read, top, bottom):
    return top if read.strand == TOP else bottom


def _flags(read, reverse, number=None):
    pair = {0: 0, 1: 0x43, 2: 0x83}[read.number if number is None else number]
    return pair | 0x10 * reverse


def _conversion_tags(read):
    return [f"XR:Z:{'GA' if read.complementary else 'CT'}", f"XG:Z:{_by_strand(read, 'CT', 'GA')}"]


def _read1_is_complementary(read):
    return read.complementary != (read.number == 2)


def _bismark(read):
    if not read.number:
        return {"flag": _flags(read, read.strand == BOTTOM), "tags": _conversion_tags(read)}
    return {"flag": _flags(read, read.leftward, 1 + read.complementary), "tags": _conversion_tags(read)}


def _bismark_strand_id(read):
    fields = _bismark(read)
    fields["tags"].append(f"YS:Z:{'CT' * _read1_is_complementary(read)}{_by_strand(read, 'OT', 'OB')}")
    return fields


def _bs_seeker2(read):
    kind = (("FW", "RC"), ("FR", "RF"))[bool(read.number)][_read1_is_complementary(read)]
    tags = [f"XO:Z:{read.strand}{kind}", f"XG:Z:{_by_strand(read, 'GA', 'CT')}_ACGT_AA", "YS:i:7"]
    return {"flag": _flags(read, read.strand == BOTTOM), "tags": tags, "name": f"{read.fragment}.{read.number}"}


def _bsbolt(read):
    tags = [f"YS:Z:{_by_strand(read, 'W', 'C')}_{'G2A' if read.complementary else 'C2T'}", "XB:Z:C"]
    return {"flag": _flags(read, read.strand == BOTTOM), "tags": [*tags, _conversion_tags(read)[1]]}


def _abismal(read):
    return {"tags": [f"CV:A:{'A' if read.complementary else 'T'}"]}


def _old_abismal(read):
    turned = {"bases": reverse_complement(read.bases), "qualities": read.qualities and read.qualities[::-1]}
    return _abismal(read) | (turned if read.leftward else {})


ALIGNERS = {
    "bismark": _bismark,
    "bismark --strandID": _bismark_strand_id,
    "dragen": lambda read: {"tags": _conversion_tags(read)},
    "bwa-meth": lambda read: {"tags": ["XA:Z:fchr1,+9,8M,0;", "MD:Z:8", f"YD:Z:{_by_strand(read, 'f', 'r')}"]},
    "biscuit": lambda read: {"tags": ["XB:Z:2,0", f"YD:A:{_by_strand(read, 'f', 'r')}"]},
    "bsmap": lambda read: {"tags": [f"ZS:Z:{read.strand}{'+-'[read.complementary]}", "XR:Z:CTGA"]},
    "bs-seeker2": _bs_seeker2,
    "bsbolt": _bsbolt,
    "hisat-3n": lambda read: {"tags": ["XG:i:0", "XO:i:0", "ZS:i:3", "YT:Z:UU", "NH:i:1", f"YZ:A:{read.strand}"]},
    "gembs": lambda read: {"tags": [f"XB:A:{_by_strand(read, 'C', 'G')}"]},
    "abismal": _abismal,
    "abismal 3.3": _old_abismal,
    "untagged": lambda read: {"tags": []},
}


def sam_line(read, aligner):
    fields = {"name": read.fragment, "flag": _flags(read, read.leftward), "bases": read.bases}
    fields |= {"qualities": read.qualities} | ALIGNERS[aligner](read)
    qualities = "".join(chr(33 + quality) for quality in fields["qualities"] or ()) or "*"
    cigar = "".join(f"{length}{kind}" for length, kind in read.operations)
    place = [
        read.contig,
        read.start + 1,
        read.mapq,
        cigar,
        "=" if read.mate_start >= 0 else "*",
        read.mate_start + 1,
        read.template_length,
    ]
    columns = [fields["name"], fields["flag"] ^ read.extra_flags, *place, fields["bases"] or "*", qualities]
    return "\t".join(map(str, [*columns, *fields["tags"], *read.extra_tags]))


def write_inputs(folder, genome, reads, aligner="bwa-meth", *, program="ID:aligner", header_contigs=None):
    """Write ref.fa and a sorted reads.bam, and return their paths."""
    fasta, bam = folder / "ref.fa", folder / "reads.bam"
    fasta.write_text("".join(f">{name} a description\n{sequence}\n" for name, sequence in genome.items()))
    names = list(header_contigs or genome)
    text = "".join(f"@SQ\tSN:{name}\tLN:{len(genome[name])}\n" for name in names) + f"@PG\t{program}\n"
    header = pysam.AlignmentHeader.from_text(text)
    order = {name: index for index, name in enumerate(names)}
    with pysam.AlignmentFile(bam, "wb0", header=header) as file:
        for read in sorted(reads, key=lambda read: (order[read.contig], read.start)):
            file.write(pysam.AlignedSegment.fromstring(sam_line(read, aligner), header))
    return fasta, bam
