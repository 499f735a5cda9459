"""Agreement with the counts of other programs on real aligners' files."""

import gzip
import re
from collections import defaultdict
from dataclasses import replace

import pysam
import pytest

from methstream.count.options import CountOptions

EVERYTHING = CountOptions(min_mapq=0, min_base_quality=0, keep_unconverted=True)
DRAGEN = "aligners/non-directional/dragen"


def covered_sites(path):
    """From a cytosine report or a CGmap."""
    with gzip.open(path, "rt") as file:
        rows = [line.split() for line in file if "\t0\t0\t" not in line]
    if len(rows[0]) == 8:
        return {(row[0], int(row[2])): (int(row[6]), int(row[7])) for row in rows}
    return {(row[0], int(row[1])): (int(row[3]), int(row[3]) + int(row[4])) for row in rows}


@pytest.mark.parametrize(
    ("bam", "fasta", "table", "options", "least"),
    [
        ("paired-reads/bwameth.bam", "reference.fa", "expected/bwameth.by-methyldackel.CX.gz", None, 0.99),
        ("paired-reads/bismark.bam", "reference.fa", "expected/bismark.by-bismark.CX.gz", None, 0.975),
        (f"{DRAGEN}-se-unsort-xg-xm.bam", "reference.fasta.gz", "dragen-se.CX_report.txt.gz", EVERYTHING, 1),
        (f"{DRAGEN}-pe-unsort-xg-xm.bam", "reference.fasta.gz", "dragen-pe.CX_report.txt.gz", EVERYTHING, 0.98),
        ("aligners/bsseeker2/RRBS.fa_rrbsse.bam", "genome.fa", "RRBS.fa_rrbsse.bam.CGmap.gz", EVERYTHING, 1),
    ],
    ids=["methyldackel", "bismark", "dragen-single", "dragen-paired", "bs-seeker2"],
)
def test_counts_are_identical_at_nearly_every_site(shared, tmp_path, count_files, bam, fasta, table, options, least):
    folder, sorted_bam = (shared / bam).parent, str(tmp_path / "sorted.bam")
    pysam.sort("-u", "-o", sorted_bam, str(shared / bam))
    counted = count_files(
        folder / fasta, sorted_bam, replace(options or CountOptions(keep_unconverted=True), min_depth=1)
    )
    ours = {row[:2]: row[3:5] for row in counted.rows}
    theirs = covered_sites(folder / table)
    assert len(ours.items() & theirs.items()) >= least * len(ours.keys() | theirs.keys())


def test_the_mbias_of_read_1_is_bismarks(shared, count_files):
    """Bismark leaves out what read 2 has in the overlap, so there ours is the larger."""
    folder = shared / "paired-reads"
    ours = count_files(folder / "reference.fa", folder / "bismark.bam", replace(EVERYTHING, min_depth=1)).tally.mbias
    theirs = 0 * ours
    for fields in map(str.split, (folder / "expected/bismark.M-bias.txt").read_text().splitlines()):
        if "context" in fields:
            section = theirs[int(fields[2] == "(R2)"), ("CpG", "CHG", "CHH").index(fields[0])]
        elif fields and fields[0].isdigit():
            section[int(fields[0]) - 1] = int(fields[1]), int(fields[2])
    assert abs(ours[0] - theirs[0]).sum() < 0.001 * theirs[0].sum()
    assert (ours[1].sum(axis=(0, 2)) >= theirs[1].sum(axis=(0, 2))).all()


def test_five_aligners_give_the_same_counts_for_the_same_pairs(shared, tmp_path, count_files):
    """The files come with no reference. Each pair gets a contig of its own, rebuilt from Bismark's MD tags.

    The reads were simulated with nearly every CH retained, like TAPS, so their CA are converted here.
    """
    pairs = {path.name.split(".")[0]: plain_pairs(path) for path in (shared / "aligners/five-aligners").glob("*.bam")}
    names = sorted(set.intersection(*map(set, pairs.values())))
    assert len(pairs) == 5 and len(names) > 500
    fasta, sam = tmp_path / "ref.fa", tmp_path / "reads.sam"
    with fasta.open("w") as file:
        for name in names:
            left, right = pairs["bismark"][name]
            offset = right.reference_start - left.reference_start
            bases = left.get_reference_sequence().ljust(offset, "N")[:offset] + right.get_reference_sequence()
            file.write(f">{name}\n{bases.ljust(1000, 'N')}\n")
    results = []
    for reads in pairs.values():
        lines = [f"@SQ\tSN:{name}\tLN:1000" for name in names]
        for name in names:
            origin = reads[name][0].reference_start
            retained = "CA" if pairs["bismark"][name][0].get_tag("XG") == "CT" else "TG"
            for fields in (read.to_string().split("\t") for read in reads[name]):
                fields[2], fields[3], fields[7] = name, str(int(fields[3]) - origin), str(int(fields[7]) - origin)
                fields[9] = fields[9].replace(retained, "TA")
                lines.append("\t".join(fields))
        sam.write_text("\n".join(lines) + "\n")
        counted = count_files(fasta, sam, CountOptions(trim_r2_5prime=9, min_depth=1))
        results.append((counted.rows, counted.mbias))
    assert results[0][0] and all(result == results[0] for result in results)


def plain_pairs(path):
    """The ungapped pairs that lie where their names say, by fragment number, the left read first."""
    pairs = defaultdict(list)
    with pysam.AlignmentFile(path) as file:
        for read in file:
            true = re.match(rf"(\d+)_{read.reference_name}:(\d+)-", read.query_name)
            is_plain = read.is_proper_pair and read.cigarstring == "150M" and read.mapping_quality >= 10
            if true and is_plain and abs(read.reference_start - int(true[2])) < 400:
                pairs[true[1]].append(read)
    return {name: sorted(pair, key=lambda read: read.reference_start) for name, pair in pairs.items() if len(pair) == 2}
