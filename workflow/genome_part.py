"""genome_part.py BAM FASTA PART PARTS: print, as BED, one of the parts into which the genome is split for counting.

A part is a run of whole contigs in the order that cgcount writes them, so the parts' tables add up to the whole one.
With few contigs, the last parts are empty.
"""

import sys

import pysam

from methstream.io.reference import Reference
from methstream.runtime import Runtime


def part_of_each(reads_by_contig: dict[str, int], parts: int) -> dict[str, int]:
    """Numbered from 1. No part has under half its share of the reads, since cgcount judges the library by them."""
    left = sum(reads_by_contig.values())
    share, part, held, found = left / parts, 1, 0, {}
    for name, reads in reads_by_contig.items():
        if part < parts and held + reads / 2 > share and min(held, left) >= share / 2:
            part, held = part + 1, 0
        found[name], held, left = part, held + reads, left - reads
    return found


def main(bam: str, fasta: str, part: int, parts: int) -> None:
    with pysam.AlignmentFile(bam) as alignments:
        reads = {contig.contig: contig.mapped for contig in alignments.get_index_statistics()}
    with Reference(fasta, Runtime()) as reference:
        lengths = dict(zip(reference.contigs.names, reference.lengths.tolist(), strict=True))
    reads |= {name: 0 for name in lengths if name not in reads}
    for name, number in part_of_each(reads, parts).items():
        if number == part and lengths.get(name):
            print(name, 0, lengths[name], sep="\t")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
