"""Ordinary files give the right answer, or a refusal that names the cause."""

import struct
import zlib

import pysam
import pytest

from methstream.cli import bamrescue, cgcount
from methstream.errors import DataError

READ = "AACCGTTAGA IIIIIIIIII"
MULTIREAD = f"m 0 one 100 0 10M * 0 0 {READ} XA:Z:one,-900,10M,0;"


def unique_reads(bench, flags, convert=lambda bases: bases.replace("C", "T")):
    """Of the top strand, with no tags."""
    reads = ((n, flags[n % len(flags)], convert(bench.genome["rDNA"][20 * n :][:100])) for n in range(200))
    return [f"u{n} {flag} rDNA {20 * n + 1} 60 100M * 0 0 {bases} *" for n, flag, bases in reads]


@pytest.mark.parametrize(
    ("flags", "library", "wrong", "strands"),
    [([0], "directional", "pbat", "+-"), ([16], "pbat", None, "-+"), ([0, 16], "non-directional", None, "+--+")],
)
def test_the_library_of_untagged_reads_is_checked(bench, flags, library, wrong, strands):
    lines = [MULTIREAD, *unique_reads(bench, flags)]
    with pytest.raises(DataError, match=f"try --library {library}$"):
        bench.run(lines, {}, library=wrong)
    outcome = bench.run(lines, {}, library=library)
    assert "".join(strand for *_, strand in outcome.places()) == strands
    assert len(outcome.evidence) > 190


@pytest.mark.parametrize("methylated_cg", ["CG", "TG"], ids=["untreated", "TAPS"])
def test_unconverted_reads_are_refused(bench, methylated_cg):
    with pytest.raises(DataError, match="another chemistry"):
        bench.run(unique_reads(bench, [0], lambda bases: bases.replace("CG", methylated_cg)), {})


def test_a_heavily_methylated_library_is_taken(bench):
    def convert(bases):
        return "".join("T" if base == "C" and "G" not in bases[i + 1 : i + 3] else base for i, base in enumerate(bases))

    assert bench.run(unique_reads(bench, [0], convert), {}).tally.unique_reads == 200


@pytest.mark.parametrize("command", [bamrescue, cgcount])
@pytest.mark.parametrize(
    ("program", "route"),
    [
        ('ID:Bismark\tCL:"bismark --illumina_5base g -1 a -2 b"', "cytosine report"),
        ("ID:Bismark\tCL:bismark g r.fq --five_base", "cytosine report"),
        ("ID: DRAGEN SW build\tCL:dragen --methylation-TAPS true", "cytosine report"),
        ("ID: DRAGEN SW build\tCL:dragen --methylation-conversion=illumina", "cytosine report"),
        ("ID:basecaller\tPN:dorado", "modkit pileup"),
        ("ID:minimap2\tPN:minimap2\tCL:minimap2 -y -ax map-ont ref.fa r.fq", "modkit pileup"),
        ("ID:pbmm2", "modkit pileup"),
        ("ID: DRAGEN SW build\tCL:dragen --methylation-TAPS false", None),
        ("ID:minimap2\tPN:minimap2\tCL:minimap2 -ax sr ref.fa r.fq", None),
        ("ID:Bismark\tCL:bismark --minimap2 --nanopore g not_five_base.fq", None),
    ],
)
def test_another_chemistry_is_refused_from_the_header(bench, capfd, command, program, route):
    bench.write(unique_reads(bench, [0])[:3], program)
    assert command.main([str(bench.input), "-T", str(bench.fasta), "-o", "/dev/null"]) == bool(route)
    assert not route or route in capfd.readouterr().err


@pytest.mark.parametrize(
    ("flags", "cigar", "placed"), [((97, 145), "5M5S", 0), ((97, 145), "8M2S", 1), ((99, 147), "5M5S", 1)]
)
def test_an_improper_clipped_mate_is_no_anchor(bench, flags, cigar, placed):
    lines = [
        f"p {flags[0]} one 3000 0 10M = 200 0 {READ} XA:Z:one,+100,10M,0;",
        f"p {flags[1]} one 200 30 {cigar} = 3000 0 {READ}",
    ]
    assert bench.run(lines, {100: 0}).tally.placed == placed


@pytest.mark.parametrize(
    ("program", "has_unaligned", "is_given"),
    [
        ("ID:bwa-meth", True, True),
        ("ID:bwa-meth", False, False),
        ("ID:bwa-meth\n@PG\tID:Bismark", True, False),
        ("ID:BSMAP\tCL:bsmap -r 2", True, False),
        ("ID:BSMAP\tCL:bsmap -u -r 2", True, True),
    ],
)
def test_mapping_efficiency_needs_the_unaligned_reads(bench, program, has_unaligned, is_given):
    lines = [MULTIREAD] + [f"x 4 * 0 0 * * 0 0 {READ}"] * has_unaligned
    summary = bench.run(lines, {100: 0}, program).tally.summary()
    assert any("efficiency" in line for line in summary.lines) == is_given
    assert summary.figures["mapping_efficiency_after"] == (0.5 if is_given else None)


def count(bench, tmp_path, *options):
    assert cgcount.main([str(bench.input), "-T", str(bench.fasta), "-o", str(tmp_path / "out.CX"), *options]) == 0
    return (tmp_path / "out.CX").read_text()


@pytest.mark.parametrize("place", [0, 1, 3])
def test_a_contig_of_the_header_alone_is_harmless_until_a_read_lies_on_it(bench, tmp_path, place):
    lines = [f"{MULTIREAD}lambda,+5,10M,0;", *unique_reads(bench, [0])]
    bench.write(lines)
    expected = count(bench, tmp_path), count(bench, tmp_path, "--region", "rDNA:50-900")
    contigs = list(bench.genome.items())
    bench.genome = dict([*contigs[:place], ("lambda", "A" * 300), *contigs[place:]])
    outcome = bench.run(lines, {100: 0})
    assert outcome.left() == {"cut_list": 1} and "lambda" in pysam.AlignmentFile(bench.output).references
    assert (count(bench, tmp_path), count(bench, tmp_path, "--region", "rDNA:50-900")) == expected
    with pytest.raises(DataError, match="read stray: contig lambda is not in"):
        bench.run([f"stray 0 lambda 1 60 10M * 0 0 {READ}"], {})


@pytest.mark.parametrize(("before", "after"), [(b"XY\3\0BC\2", b""), (b"", b"XY\0\0")])
def test_a_bgzf_block_may_have_other_subfields(bench, tmp_path, capfd, before, after):
    def block(content):
        body, extra = zlib.compress(content, wbits=-15), len(before) + 6 + len(after)
        subfields = before + struct.pack("<2sHH", b"BC", 2, 12 + extra + len(body) + 7) + after
        header = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff" + struct.pack("<H", extra) + subfields
        return header + body + struct.pack("<II", zlib.crc32(content), len(content))

    bench.write(unique_reads(bench, [0]))
    expected, content = count(bench, tmp_path), pysam.BGZFile(str(bench.input)).read()
    whole = block(content[:999]) + block(content[999:])
    bench.input.write_bytes(whole + block(b""))
    assert count(bench, tmp_path) == expected
    bench.input.write_bytes(whole)
    assert cgcount.main([str(bench.input), "-T", str(bench.fasta), "-o", "/dev/null"]) == 1
    assert "no end-of-file block" in capfd.readouterr().err
