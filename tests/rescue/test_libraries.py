"""Rescue makes up no methylation in any kind of library. docs/methods/rescue-accuracy.md uses bwa-meth."""

import pytest

from bench.library_kinds import KINDS, CopyLevels, run_trial
from methstream.simulate import Design


def own_alignments(simulation, reference):
    bam = reference.with_name("reads.bam")
    simulation.write_bam(bam, level=0)
    return bam


@pytest.fixture(scope="module", params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def trial(kind, tmp_path_factory):
    design = Design(contigs=(200_000,), paired=True, **KINDS[kind])
    return run_trial(design, own_alignments, tmp_path_factory.mktemp("library"))


def test_sure_placements_are_right(trial):
    placed, right = trial.placements.placed_and_right(0.9)
    assert placed > 0.002 and right >= 0.9


def test_rescue_leaves_the_levels_of_copies_no_worse(trial):
    for without, with_rescue in (trial.counted.error, trial.imputed.error):
        assert with_rescue <= without + 0.02


def test_counted_replicates_differ_no_more_with_rescue(trial, kind):
    if kind == "another accession":
        pytest.skip("without rescue, its replicates agree by misplacing the same reads")
    without, with_rescue = trial.counted.replicate_difference
    assert with_rescue <= without + 0.001


def test_imputed_replicates_differ_no_more_with_rescue(trial):
    """A few copies decide the figure, so it is judged by its own standard error."""
    for copies in (trial.imputed, trial.with_multireads):
        without, with_rescue = copies.replicate_difference
        assert with_rescue <= without + 2.5 * copies.noise


def test_replicates_do_not_differ_where_the_copies_do_not(kind, tmp_path_factory):
    """In one genome of a dozen copies, a few reads can move the figure by 0.03 either way."""
    alike = KINDS[kind] | {"alike_share": 1, "identical_share": 1}
    designs = (Design(seed, (40_000,), paired=True, **alike) for seed in (1, 2, 3))
    trials = [run_trial(design, own_alignments, tmp_path_factory.mktemp("alike")) for design in designs]
    for copies in ([trial.imputed for trial in trials], [trial.with_multireads for trial in trials]):
        without, with_rescue = CopyLevels.pooled(copies).replicate_difference
        assert with_rescue <= without + 0.02
