import math
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pyBigWig
import pysam
import pytest

from methstream.contexts import STATUS_NAMES, TRINUCLEOTIDES
from methstream.errors import DataError
from methstream.runtime import Runtime
from methstream.sites import CLASS_OF_CONTEXT, Contigs, Multireads, Sites
from methstream.tables.formats import METHYLOME_FORMATS, OUTPUT_FORMATS
from methstream.tables.writer import ending_mid_row, write_table

TEXT_FORMATS = [name for name in OUTPUT_FORMATS if name != "bigwig"]


def random_sites(count=300, position_digits=18, called=True, strands=2):
    rng = np.random.default_rng(5)
    sites = Sites.empty(Contigs(["z", "1", "a_name_that_is_longer_than_thirty_two_bytes"]), count, called=called)
    sites.contig[:] = np.arange(count) * 3 // count
    sites.position[:] = np.arange(count) + np.sort(10 ** rng.uniform(0, position_digits, count)).astype(np.int64)
    sites.strand[:] = rng.integers(strands, size=count)
    sites.context[:] = rng.choice(np.flatnonzero(CLASS_OF_CONTEXT < 3), count)
    sites.total[:] = 2 ** (32 * rng.random(count) ** 3) - 1
    sites.methylated[:] = rng.integers(sites.total.astype(np.int64) + 1)
    if called:
        for column in sites.calls.columns().values():
            column[:] = rng.integers(4, size=count) if column.dtype == np.uint8 else rng.random(count)
        sites.calls.level[:3] = 0, 1, np.nan
    return sites


def fixed(value, decimals, rounding=0.5):
    if math.isnan(value):
        return "NA"
    return "{}.{:0{}}".format(*divmod(int(value * 10**decimals + rounding), 10**decimals), decimals)


def oracle_row(name, sites, row):
    site = {column: values[row].item() for column, values in sites.columns().items()}
    contig, at, strand = sites.contigs.names[site["contig"]], site["position"], site["strand"]
    meth, total, three = site["methylated"], site["total"], TRINUCLEOTIDES[site["context"]]
    kind = ("CG", "CHG", "CHH")[CLASS_OF_CONTEXT[site["context"]]]
    share = meth / max(total, 1)
    percent, rest = (fixed(100 * part / max(total, 1), 2 if total < 10_000 else 8) for part in (meth, total - meth))
    if name in METHYLOME_FORMATS:
        start, status = [contig, at, "+-*"[strand], kind, meth, total], STATUS_NAMES[site["status"]]
        if name == "methylstar":
            letter = "NA" if status == "Undefined" else status[0]
            return [*start, fixed(site["posterior_max"], 4, 0), letter, fixed(site["level"], 6), three]
        posteriors = (fixed(site[f"posterior_{which}"], 4) for which in ("max", "meth", "unmeth"))
        return [*start, *posteriors, status, fixed(site["level"], 6)]
    if name == "bedgraph" and sites.calls:
        is_off_target = STATUS_NAMES[site["status"]] == "Undefined" and not total
        return None if math.isnan(site["level"]) or is_off_target else [contig, at - 1, at, fixed(site["level"], 6)]
    if not total and name != "cx":
        return None
    bed = [contig, at - 1, at, f"m,{kind},0", total, "+-."[strand], at - 1, at, "255,0,0", total, percent]
    return {
        "cx": [contig, at, "+-*"[strand], meth, total - meth, kind, three],
        "cgmap": [contig, "CGC"[strand], at, kind, three[:2], fixed(share, 2), meth, total],
        "allc": [contig, at, "+-*"[strand], three, meth, total, 1],
        "coverage": [contig, at, at, percent, meth, total - meth],
        "methylkit": [f"{contig}.{at}", contig, at, "FR*"[strand], total, percent, rest],
        "dss": [contig, at, total, meth],
        "bedmethyl": [*bed, meth, total - meth, 0, 0, 0, 0, 0],
        "bedgraph": [contig, at - 1, at, fixed(share, 6)],
    }[name]


def oracle_lines(name, sites):
    rows = (oracle_row(name, sites, row) for row in range(len(sites)))
    return ["\t".join(map(str, row)) for row in rows if row]


def in_chunks(sites, size):
    return (sites[start : start + size] for start in range(0, len(sites), size))


@pytest.mark.parametrize(("name", "called"), [(name, True) for name in TEXT_FORMATS] + [("bedgraph", False)])
def test_rows_match_the_oracle(tmp_path, runtime, name, called):
    sites = random_sites(called=called, strands=2 if name in ("cgmap", "allc") else 3)
    header = OUTPUT_FORMATS[name].header.replace(" ", "\t")
    write_table(tmp_path / "out", in_chunks(sites, runtime.chunk_sites), name, runtime)
    assert (tmp_path / "out").read_text().split("\n") == [header] * bool(header) + oracle_lines(name, sites) + [""]


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_tabix_finds_a_site_beyond_the_reach_of_tbi(tmp_path, name):
    sites, path = random_sites(position_digits=3), tmp_path / "out.gz"
    sites.position[:] += 2**30
    sites.total[:] += sites.total == 0
    write_table(path, [sites], name, Runtime(), write_index=True)
    at = int(sites.position[150])
    with pysam.TabixFile(str(path), index=f"{path}.csi") as table:
        assert list(table.fetch("1", at - 1, at)) == oracle_lines(name, sites[150:151])


@pytest.mark.parametrize("called", [False, True])
def test_pybigwig_reads_our_bigwig(tmp_path, called):
    sites = random_sites(position_digits=7, called=called)
    write_table(tmp_path / "out.bw", in_chunks(sites, 7), "bigwig", Runtime(tmp_dir=str(tmp_path)))
    expected = [line.split() for line in oracle_lines("bedgraph", sites)]
    with pyBigWig.open(str(tmp_path / "out.bw")) as track:
        found = [(name, *interval) for name in sites.contigs.names for interval in track.intervals(name)]
    assert [row[:3] for row in found] == [(name, int(start), int(end)) for name, start, end, _ in expected]
    assert [row[3] for row in found] == pytest.approx([float(row[3]) for row in expected], abs=1e-6)
    assert [path.name for path in tmp_path.iterdir()] == ["out.bw"]


def test_bigwig_refuses_positions_over_32_bits(tmp_path):
    with pytest.raises(DataError, match="limit"):
        write_table(tmp_path / "out.bw", [random_sites()], "bigwig", Runtime())
    assert not list(tmp_path.iterdir())


def test_a_stream_that_stops_early_never_ends_with_a_whole_row():
    pieces = [b"head\n", b"a\t1\nb\t2\n", b"c\t3\n"]
    *early, whole = accumulate(ending_mid_row(pieces))
    assert whole == b"".join(pieces)
    assert not any(text.endswith(b"\n") for text in early)


@pytest.mark.parametrize("first", [1, 9990, 99_990, 10**8 - 10, 10**12 - 10])
def test_neighbouring_positions_and_sure_posteriors_are_written_in_full(tmp_path, first):
    sites = random_sites(60)
    sites.position[:] = first + np.arange(60) % 20
    sites.calls.posterior_meth[:6] = 0, -0.0, 0.99994, 0.99996, 1, np.nan
    write_table(tmp_path / "out", [sites], "methimpute", Runtime())
    assert (tmp_path / "out").read_text().splitlines()[1:] == oracle_lines("methimpute", sites)


def dense_sites(name="chr1", first=19_000):
    """Ordinary rows, which a methylome writes in batches, with every value that a posterior can be rounded to."""
    sites = random_sites(10_001, strands=3)
    sites.contigs.names[:] = name, "2", "3"
    sites.position[:] = first + 3 * np.arange(len(sites))
    sites.calls.posterior_max[:] = np.linspace(0, 1, len(sites))
    sites.calls.level[2] = 0.9999996
    return sites


@pytest.mark.parametrize(("name", "first"), [("chr1", 1), ("c" * 12, 99_000), ("c" * 32, 10**18), ("c" * 33, 19_000)])
def test_a_dense_methylome_matches_the_oracle(tmp_path, name, first, on_both_paths):
    sites = dense_sites(name, first)
    sites.calls.posterior_meth[[5000, 6000]] = np.nan, -0.0

    def lines():
        write_table(tmp_path / "out", [sites], "methimpute", Runtime())
        return (tmp_path / "out").read_text().splitlines()[1:]

    portable, best = on_both_paths(lines)
    assert portable == best == oracle_lines("methimpute", sites)


@pytest.mark.parametrize("has_multireads", [False, True])
@pytest.mark.parametrize(("name", "first"), [("chr1", 1), ("c" * 12, 99_000), ("c" * 32, 10**18), ("c" * 33, 19_000)])
def test_a_dense_report_matches_the_oracle(tmp_path, name, first, has_multireads, on_both_paths):
    sites = dense_sites(name, first)
    for rows, most in ((slice(0, 5000), 9), (slice(5000, 6000), 10)):  # one digit, and just over
        sites.methylated[rows] %= most + 1
        sites.total[rows] = sites.methylated[rows] + sites.total[rows] % (most + 1)
    wanted = oracle_lines("cx", sites)
    if has_multireads:
        columns = np.roll(sites.methylated, 2000), np.roll(sites.total, 2000), sites.calls.posterior_max
        sites = replace(sites, multireads=Multireads(*columns))
        rows = zip(wanted, *(column.tolist() for column in columns), strict=True)
        wanted = [f"{line}\t{meth}\t{total - meth}\t{fixed(chance, 2)}" for line, meth, total, chance in rows]

    def lines():
        write_table(tmp_path / "out", [sites], "cx", Runtime())
        return (tmp_path / "out").read_text().splitlines()

    portable, best = on_both_paths(lines)
    assert portable == best == wanted


@pytest.mark.parametrize("name", ["methimpute", "cx"])
@pytest.mark.parametrize(("column", "value"), [("strand", 3), ("context", 36), ("position", 0), ("total", 0)])
def test_an_impossible_site_among_ordinary_ones_is_refused(tmp_path, column, value, name):
    sites = dense_sites()
    sites.methylated[700] = sites.total[700] = 1
    getattr(sites, column)[700] = value
    with pytest.raises(RuntimeError, match="C core"):
        write_table(tmp_path / "out", [sites], name, Runtime())
