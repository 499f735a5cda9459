from dataclasses import replace

import numpy as np
import pytest

from methstream.errors import DataError, UsageError
from methstream.impute.bins import at_first_base, binned
from methstream.impute.imputation import impute
from methstream.impute.options import METHODS, ImputeOptions
from methstream.impute.outcome import Outcome
from methstream.impute.output import MethylomeOutput, write_methylome
from methstream.runtime import Runtime
from methstream.sites import Sites, StreamInfo


def run(sites, runtime=None, **options):
    runtime, outcome = runtime or Runtime(), Outcome()
    chunks = (sites[start : start + runtime.chunk_sites] for start in range(0, len(sites), runtime.chunk_sites))
    return Sites.join(list(impute(chunks, ImputeOptions(**options), runtime, outcome))), outcome


def as_bytes(sites):
    return {name: column.tobytes() for name, column in sites.columns().items()}


@pytest.mark.parametrize("method", METHODS)
def test_keeps_the_counts_and_gives_the_same_bytes_in_any_runtime(counts, runtime, method):
    sites = counts(1500)
    sites.methylated[7], sites.total[7] = 60_001, 100_000
    called, outcome = run(sites, runtime, method=method, max_iter=9)
    assert as_bytes(replace(called, calls=None)) == as_bytes(sites)
    assert as_bytes(called) == as_bytes(run(sites, method=method, max_iter=9)[0])
    assert outcome.conversion_rate == pytest.approx(0.99, abs=0.008)
    assert outcome.methylated == (called.calls.status == 2).sum() > 200


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("methylated", [0, 9])
@pytest.mark.parametrize("count", [1, 3])
def test_a_tiny_table_gets_levels(counts, method, count, methylated):
    sites = counts(count)
    sites.total[:], sites.methylated[:] = 9, methylated
    levels = run(sites, method=method)[0].calls.level
    assert (abs(levels - methylated / 9) < 0.5).all()


@pytest.mark.parametrize("method", METHODS)
def test_no_coverage_is_an_error(counts, method):
    with pytest.raises(DataError, match="no coverage"):
        run(counts(50, depth=0), method=method)


@pytest.mark.parametrize("method", ["regional", "joint", "separate"])
def test_controls_and_contigs_not_chosen_do_not_move_the_fit(counts, method):
    sites = counts(3000, contigs=["chr1", "lambda"])
    control = sites.contig == 1
    sites.total[control], sites.methylated[control] = 2000, 60
    alone = run(sites[~control], method=method, max_iter=6)[0]
    called, outcome = run(sites, method=method, max_iter=6, control=("lambda",))
    assert outcome.control_conversion_rate == pytest.approx(0.97)
    chosen = run(sites, method=method, max_iter=6, fit_on=("chr1",))[0]
    np.testing.assert_allclose(chosen.calls.level[~control], alone.calls.level, atol=1e-6)
    assert (as_bytes(chosen) == as_bytes(called)) == (method != "regional")  # whose rate the controls set


def test_the_binomial_test_takes_its_rate_from_the_user_then_the_controls(counts):
    sites = counts(600, contigs=["chr1", "lambda"])
    sites.total[300:], sites.methylated[300:] = 100, 3
    assert run(sites, method="binomial", control=("lambda",))[1].conversion_rate == pytest.approx(0.97)
    assert run(sites, method="binomial", control=("lambda",), conversion_rate=0.9)[1].conversion_rate == 0.9


def test_a_table_without_cg_gives_the_paper_no_conversion_rate(counts):
    sites = counts(2000)
    sites = sites[sites.context_class == 2]
    assert run(sites, method="joint")[1].conversion_rate is None
    assert run(sites, method="binomial")[1].conversion_rate == pytest.approx(0.99, abs=0.008)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control": ("ChrC",)}, "no contig is named ChrC, as --control asks; it has chr1, chr2"),
        ({"fit_on": ("1",)}, "no contig is named 1, as --fit-on asks"),
        ({"fit_on": ("chr1",), "control": ("chr1",)}, "no coverage on the contigs left to fit"),
    ],
)
def test_contigs_that_cannot_be_used_are_named(counts, options, message):
    with pytest.raises(DataError, match=message):
        run(counts(50), **options)


@pytest.mark.parametrize(("max_iter", "warnings"), [(2, ["the fit had not converged at --max-iter 2"]), (500, [])])
def test_warns_of_a_fit_that_was_cut_short(counts, max_iter, warnings):
    assert run(counts(600), method="joint", max_iter=max_iter)[1].summary().warnings == warnings


def test_warns_of_a_context_that_the_fit_did_not_see(counts, tmp_path):
    sites = counts(600)
    unseen = (sites.contig == 0) & (sites.context_class == 1)
    sites.total[unseen] = sites.methylated[unseen] = 0
    assert "no reads in CHG" in run(sites, method="joint", fit_on=("chr1",), save_model=tmp_path / "m")[1].warnings[-1]
    assert "no reads in CHG" in run(sites, model=tmp_path / "m")[1].warnings[-1]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "viterbi"},
        {"method": "binomial", "states": 3},
        {"model": "model.json", "fit_on": ("chr1",)},
        {"model": "model.json", "conversion_rate": 0.99},
        {"method": "joint", "update": "constrained"},
        {"method": "joint", "decay": 0},
        {"method": "joint", "decay": float("nan")},
        {"method": "joint", "contexts": "six", "bin_size": 100},
        {"method": "binomial", "save_model": "model.json"},
        {"conversion_rate": 0.99},
        {"control": "chrC"},
    ],
    ids=str,
)
def test_options_that_cannot_work_are_refused(options):
    with pytest.raises(UsageError):
        ImputeOptions(**options)


@pytest.mark.parametrize("method", METHODS)
def test_bins_sum_their_sites(counts, runtime, method):
    sites, wanted = counts(1000), {}
    for *place, methylated, total in zip(
        sites.contig,
        (sites.position - 1) // 50 * 50 + 1,
        sites.context_class,
        sites.methylated,
        sites.total,
        strict=True,
    ):
        wanted[tuple(place)] = wanted.get(tuple(place), 0) + np.array([methylated, total])
    bins = run(sites, runtime, method=method, bin_size=50, max_iter=6)[0]
    found = np.column_stack([bins.contig, bins.position, bins.context_class, bins.methylated, bins.total])
    assert found.tolist() == [[*place, *wanted[place]] for place in sorted(wanted)]
    assert np.corrcoef(bins.calls.level, bins.methylated / np.maximum(bins.total, 1))[0, 1] > 0.8


@pytest.mark.parametrize("method", METHODS)
def test_the_description_of_the_stream_passes_through(counts, runtime, method):
    info = StreamInfo(sample="leaf", contexts=("CG", "CHH"), merged=("CG",))
    sites = replace(counts(300), info=info)
    assert run(sites, runtime, method=method, max_iter=3)[0].info == info
    of_bins = StreamInfo("leaf", ("CG", "CHH"), bin_width=50, merged=("CG", "CHH"), strands_known=False)
    assert run(sites, runtime, method=method, max_iter=3, bin_size=50)[0].info == of_bins


def test_bins_are_summed_again_only_into_whole_multiples(counts):
    sites = counts(200)
    bins = at_first_base(Sites.join([*binned([sites], 100)]), 100)
    assert Sites.join([*binned([bins], 200)]).total.tolist() == Sites.join([*binned([sites], 200)]).total.tolist()
    with pytest.raises(DataError, match="a multiple"):
        list(binned([bins], 150))


def test_a_bin_too_deep_to_count_is_refused(counts):
    sites = counts(50)
    sites.total[:] = 2**31
    with pytest.raises(DataError, match="smaller --bin-size"):
        list(binned([sites], 1000))


def test_segments_are_the_runs_of_one_status_across_blocks(counts, tmp_path):
    sites, options = counts(70_000), ImputeOptions("joint", max_iter=3)
    called = Sites.join(list(impute([sites], options, Runtime())))
    called = called[called.context_class == 0]
    output = MethylomeOutput(str(tmp_path / "out"), "segment-counts", False, ["CG"], None)
    write_methylome([sites], options, output, Runtime(2), Outcome(), "t")
    text = (tmp_path / "out").read_text()
    cuts = np.flatnonzero(np.diff(called.calls.status) | np.diff(called.contig)) + 1
    for line, rows in zip(text.splitlines(), np.split(np.arange(len(called)), cuts), strict=True):
        part, (*fields, score, strand, count, methylated, total, level) = called[rows], line.split("\t")
        status = "Methylated" if part.calls.status[0] else "Unmethylated"
        assert fields == [f"chr{part.contig[0] + 1}", str(part.position[0] - 1), str(part.position[-1]), status]
        assert [int(count), int(methylated), int(total)] == [len(part), part.methylated.sum(), part.total.sum()]
        assert float(level) == pytest.approx(part.calls.level.mean(), abs=2e-6)
        assert (int(score), strand) == (pytest.approx(1000 * float(level), abs=0.51), ".")
