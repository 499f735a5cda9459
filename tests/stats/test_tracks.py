"""Tracks without the sites that are far from any read, or unsure."""

import pytest

from methstream.cli import hmmimpute


def sparse(bench):
    return [s if s.position % 90 < 25 else s._replace(methylated=0, total=0) for s in bench.sites()]


def places(text):
    return [(contig, int(end)) for contig, _, end, _ in map(str.split, text.splitlines())]


@pytest.mark.parametrize(("distance", "posterior"), [(0, 0), (12, 0), (None, 0.9), (30, 0.9), (5000, 0)])
def test_a_track_keeps_the_sites_that_are_near_and_sure(bench, runtime, distance, posterior):
    sites = sparse(bench) + [s._replace(methylated=0, total=0) for s in bench.sites(contigs=["unread"])]

    def is_near(site):
        reads = (other for other in sites if other.total and other.contig == site.contig)
        return distance is None or any(abs(other.position - site.position) <= distance for other in reads)

    listed = [site for site in sites if site.context == "CHG"]
    expected = [site[:2] for site in listed if is_near(site) and site.posterior >= posterior]
    options = ["--min-posterior", posterior] + ["--max-distance", distance] * (distance is not None)
    track = bench.use(runtime).text("convert", "-O", "bedgraph", "--context", "CHG", *options, bench.methylome(sites))
    assert places(track) == expected
    assert f"left {len(listed) - len(expected)} of {len(listed)} sites out of the track" in bench.stderr


@pytest.mark.parametrize("posterior", ["0.6", "1"])
def test_hmmimpute_leaves_out_what_convert_does(bench, posterior):
    import pyBigWig

    counts, methylome, track = bench.counts(sparse(bench)), bench.folder / "m.tsv", bench.folder / "m.bw"
    options = ["--max-distance", "10", "--min-posterior", posterior]
    assert hmmimpute.main([str(counts), "-q", "-o", str(methylome)]) == 0
    assert hmmimpute.main([str(counts), "-q", "-o", str(track), *options]) == 0
    expected = places(bench.text("convert", "-O", "bedgraph", methylome, *options))
    assert 0 < len(expected) < len(places(bench.text("convert", "-O", "bedgraph", methylome)))
    with pyBigWig.open(str(track)) as file:
        assert {(name, end) for name in file.chroms() for _, end, _ in file.intervals(name)} == set(expected)


def test_options_that_cannot_apply_are_refused(bench):
    counts, methylome = bench.counts(bench.sites()), bench.methylome(bench.sites())
    assert "needs posteriors" in bench.error("convert", "-O", "bedgraph", "--min-posterior", 0.9, counts)
    assert "not cx" in bench.error("convert", "-O", "cx", "--max-distance", 9, methylome, status=2)
    words = "convert", "-O", "bedgraph", "--max-distance", 9, "--merge-cg", methylome
    assert "drops the calls" in bench.error(*words, status=2)
    assert hmmimpute.main([str(counts), "--max-distance", "9"]) == 2
