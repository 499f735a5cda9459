import json
from collections import Counter

import numpy as np
import pytest

from methstream.runtime import Runtime
from methstream.sites import Contigs, Sites
from methstream.stats.sums import add_ranges, new_sums
from methstream.stats.totals import summarize
from methstream.tables.reader import read_table


def test_summary_equals_plain_sums(bench, runtime):
    sites = bench.sites()
    rows = bench.use(runtime).run(bench.methylome(sites))
    assert [row["context"] for row in rows] == ["CG", "CHG", "CHH", "all"]
    for row in rows:
        own = [s for s in sites if row["context"] in (s.context, "all")]
        reads = sum(s.total for s in own)
        expected = bench.measures(own) | {
            "mean_depth": reads / len(own),
            "recalibrated_level": sum(s.level * s.total for s in own) / reads,
            "share_intermediate": sum(s.status == "Intermediate" for s in own) / len(own),
        }
        for coverage in ("missing", "uninformative", "informative"):
            posteriors = [s.posterior for s in own if s.coverage == coverage]
            expected[f"share_{coverage}"] = len(posteriors) / len(own)
            expected[f"confident_{coverage}"] = sum(p >= 0.9 for p in posteriors) / len(posteriors)
        bench.check(row, expected)


def test_counts_give_no_columns_of_calls_and_json_has_the_same_figures(bench):
    table = bench.counts([s for s in bench.sites() if s.context == "CG"])
    rows, objects = bench.run("summary", table), json.loads(bench.text("--json", table))
    assert "share_methylated" not in rows[0]
    assert (objects["CHH"]["sites"], objects["CHH"]["level"]) == (0, None)
    for row in rows:
        bench.check(row, objects[row["context"]])


def test_sums_hold_the_deepest_sites(bench):
    deep = [s._replace(methylated=2**32 - 2, total=2**32 - 1, level=0.75) for s in bench.sites(length=6000)]
    overall = json.loads(bench.text("--json", bench.methylome(deep)))["all"]
    assert (overall["reads_total"], overall["recalibrated_level"]) == (len(deep) * (2**32 - 1), pytest.approx(0.75))


@pytest.mark.parametrize("by_coverage", [False, True])
def test_a_long_range_sums_as_its_rows_do_one_by_one(by_coverage, on_both_paths):
    rng, count = np.random.default_rng(1), 4000
    sites = Sites.empty(Contigs(["c"]), count, called=True)
    calls = sites.calls
    sites.context[:], calls.status[:] = rng.integers(36, size=count), rng.integers(3, size=count)
    sites.total[:] = rng.choice([0, 1, 2, 3, 4095], count)
    sites.methylated[:] = rng.integers(sites.total + 1)
    calls.level[:], calls.posterior_max[:] = rng.random((2, count))
    for column, fullest in ((sites.context, 0), (sites.total, 4095), (sites.methylated, 4095), (calls.status, 2)):
        column[:256] = fullest
    calls.level[:256] = calls.posterior_max[:256] = 1
    sites.total[600], calls.status[900], calls.level[[1200, 1500]], calls.posterior_max[1800] = 4400, 3, 1.5, np.nan

    def sums(edges):
        found = new_sums(1, by_coverage=by_coverage)
        add_ranges(found, sites, edges[:-1], edges[1:], 0)
        return found.tolist()

    portable, best = on_both_paths(lambda: sums([0, count]))
    assert portable == best == sums(np.arange(count + 1))


def test_undefined_calls_are_left_out_of_the_shares(bench):
    sites = bench.sites()
    lines = bench.methylome(sites).read_text() + "chr1\t999\t+\tCG\t0\t0\tNA\tNA\tNA\tUndefined\tNA\n"
    row, known = bench.run(bench.file(lines))[-1], bench.measures(sites)
    expected = {name: known[name] for name in ("share_methylated", "mean_recalibrated_level")}
    bench.check(row, expected | {"share_undefined": 1 / (len(sites) + 1)})


def test_control_gives_the_conversion_rate_and_leaves_the_totals(bench, runtime):
    sites = bench.sites()
    row = bench.use(runtime).run("--control", "10,chr1", bench.methylome(sites))[-1]
    control = bench.measures([s for s in sites if s.contig != "chr2"])
    bench.check(row, bench.measures([s for s in sites if s.contig == "chr2"]))
    bench.check(row, {"conversion_rate": 1 - control["level"], "control_reads_total": control["reads_total"]})


def test_a_misspelt_control_is_an_error(bench):
    line = bench.error("--control", "chr1,Chr2", bench.counts(bench.sites()))
    assert "Chr2 is not in the table, which has chr2, 10, chr1" in line


def test_a_reference_adds_the_missing_sites(bench):
    table = bench.file("c\tC\t2\tCG\tCG\t0.5\t1\t2\n")
    row = bench.run("-T", bench.file(">c\nACGTTACGAA\n"), table)[0]
    assert (row["sites"], row["share_missing"]) == (4, 0.75)


def test_summarize_takes_chunks(bench):
    sites = bench.sites()
    summary = summarize(read_table(bench.counts(sites), Runtime()))["all"]
    assert (summary.reads_total, summary.share_methylated) == (sum(s.total for s in sites), None)


@pytest.mark.parametrize("first, last, slot", [(-1, 1, 0), (0, 10**6, 0), (0, 1, 1), (0, 1, -1)])
def test_the_kernel_checks_its_bounds(bench, first, last, slot):
    chunk = next(read_table(bench.counts(bench.sites()), Runtime()))
    with pytest.raises(RuntimeError):
        add_ranges(new_sums(1), chunk, np.array([first]), last, slot)


def test_coverage_counts_every_depth(bench, runtime):
    sites = [s._replace(total=s.total + 1000 * (s.position % 7) ** 4) for s in bench.sites()]
    rows = bench.use(runtime).run("coverage", bench.counts(sites))
    expected = Counter((context, s.total) for s in sites for context in (s.context, "all"))
    assert {(row["context"], row["depth"]): row["sites"] for row in rows} == expected
    for row in rows:
        depths = [s.total for s in sites if row["context"] in (s.context, "all")]
        bench.check(row, {"share_at_least": sum(depth >= row["depth"] for depth in depths) / len(depths)})


def test_real_sums(bench, shared):
    row = bench.run(shared / "arabidopsis" / "col0.CX.gz")[-1]
    bench.check(row, {"sites": 199_977, "covered": 189_582, "reads_methylated": 150_430, "reads_total": 2_911_592})


def test_a_chunk_sliced_with_a_step_can_be_summed(bench):
    (sites,) = read_table(bench.counts(bench.sites()), Runtime())
    assert summarize([sites[::2]])["all"].reads_total == sites.total[::2].sum()
