"""Levels corrected for cytosines that escaped conversion, and other figures that must not mislead."""

import json

import pytest

from tests.stats.test_commands import Page, saved_model


def sample(bench):
    """A tenth of the unmethylated cytosines stay unconverted. The true levels are 0.5, 0.2 and 0."""
    observed = {"CG": 55, "CHG": 28, "CHH": 9}
    genome = [s._replace(methylated=observed[s.context], total=100) for s in bench.sites(contigs=["chr1"])]
    control = [s._replace(methylated=10, total=100) for s in bench.sites(contigs=["lambda"]) if s.context != "CHG"]
    return genome, control


def test_the_summary_adds_the_corrected_level_last(bench):
    genome, control = sample(bench)
    assert "corrected_level" not in bench.run(bench.counts(genome))[0]
    for arguments in (
        ["--conversion-rate", 0.9, bench.counts(genome)],
        ["--control", "lambda", bench.counts(genome + control)],
    ):
        rows = bench.run(*arguments, "--report", bench.folder / "r.json", "--sample", "s")
        assert list(rows[0])[-1] == "corrected_level"
        assert [row["level"] for row in rows[:3]] == [0.55, 0.28, 0.09]
        assert [row["corrected_level"] for row in rows[:3]] == pytest.approx([0.5, 0.2, 0])
        assert json.loads((bench.folder / "r.json").read_text())["data"]["s"]["corrected_level_cg"] == pytest.approx(
            0.5
        )


@pytest.mark.parametrize("subcommand", ["windows", "regions", "profile"])
def test_other_tables_of_levels_are_corrected_too(bench, subcommand):
    options = [] if subcommand == "windows" else ["--annotation", bench.file("chr1\t0\t300\n")]
    rows = bench.run(subcommand, "--conversion-rate", 0.9, *options, bench.counts(sample(bench)[0]))
    assert {row["corrected_level"] for row in rows if row["context"] == "CHG" and row["covered"]} == {0.2}
    assert all(row["corrected_level"] is None for row in rows if not row["covered"])


def test_the_report_says_where_its_rate_comes_from(bench):
    genome, control = sample(bench)
    model = saved_model(bench)
    options = "report", "--no-saturation", "--model", model
    text = Page(bench.text(*options, "--control", "lambda", bench.counts(genome + control))).text
    assert "controls' rate in each context, the level is 50.0% in CG, 20.0% in CHG and 0.0% in CHH" in text
    rate = next(row["value"] for row in bench.run("model", model) if row["quantity"] == "conversion_rate")
    text = Page(bench.text(*options, bench.counts(genome))).text
    assert f"model's conversion rate of {rate:.2%}, the level is {1 - 0.45 / rate:.1%} in CG" in text


def test_a_table_of_covered_sites_does_not_claim_that_none_is_missing(bench):
    table = bench.file("c\tC\t2\tCG\tCG\t0.5\t1\t2\n")
    assert bench.run(table)[0]["share_missing"] is None
    assert bench.run("-T", bench.file(">c\nACGTT\n"), table)[0]["share_missing"] == 0.5
