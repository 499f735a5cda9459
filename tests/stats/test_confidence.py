from statistics import mean


def with_gaps(sites):
    """Stretches with no reads at the start, middle and end of a contig, and a contig with none."""
    return [
        s._replace(methylated=0, total=0) if s.contig == "10" or not 20 < s.position % 1500 < 200 else s for s in sites
    ]


def test_both_distributions_equal_plain_counts(bench, runtime):
    sites = with_gaps(bench.sites(length=3000, keep=0.15))
    covered = [s for s in sites if s.total]
    distance = {
        s: min((abs(s.position - c.position) for c in covered if c.contig == s.contig), default=1e9) for s in sites
    }
    rows = bench.use(runtime).run("confidence", bench.methylome(sites))
    for row in rows:
        own = [s for s in sites if row["context"] in (s.context, "all") and row["coverage"] in (s.coverage, "all")]
        values = [distance[s] if row["by"] == "distance" else min(s.posterior, 0.999) for s in own]
        inside = [s.posterior for s, value in zip(own, values, strict=True) if row["from"] <= value < row["to"]]
        bench.check(row, {"sites": len(inside), "mean_posterior": bench.share(sum(inside), len(inside))})
    assert (rows[-1]["from"], rows[-1]["to"]) == (1000, float("inf"))
    assert sum(row["sites"] for row in rows if (row["context"], row["coverage"]) == ("all", "all")) == len(sites)


def test_each_context_s_threshold_is_the_lowest_that_meets_the_error(bench):
    """Sure calls in CHH must not lower the bar in CG."""
    sites = [s._replace(posterior=0.9999) if s.context == "CHH" else s for s in bench.sites()]
    rows = {row["context"]: row for row in bench.run("confidence", "--max-error", 0.1, bench.methylome(sites))}
    for context in ("CG", "CHG", "CHH"):
        posteriors = sorted(s.posterior for s in sites if not s.total and s.context == context)
        threshold = next(t for t in posteriors if mean(1 - p for p in posteriors if p >= t) <= 0.1)
        kept = mean(p >= threshold for p in posteriors)
        bench.check(rows[context], {"suggested_threshold": threshold, "share_kept": kept})
        assert f"{context} sites with no reads, keeping posteriorMax of {threshold} or more" in bench.stderr
    assert rows["all"]["suggested_threshold"] is None
