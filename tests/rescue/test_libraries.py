"""Rescue makes up no methylation in any kind of library. docs/rescue-accuracy.md has the same through bwa-meth."""

import pytest

from bench.library_kinds import KINDS, run_trial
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
    design = Design(contigs=(40_000,), paired=True, **KINDS[kind])
    return run_trial(design, own_alignments, tmp_path_factory.mktemp("library"))


def test_sure_placements_are_right(trial):
    placed, right = trial.placements.placed_and_right(0.9)
    assert placed > 0.01 and right >= 0.9


@pytest.mark.parametrize("pipe", ["plain", "with_multireads"])
def test_rescue_leaves_the_levels_of_copies_no_worse(trial, pipe):
    without, with_rescue = getattr(trial, pipe).error
    assert with_rescue <= without + 0.02


@pytest.mark.parametrize("pipe", ["plain", "with_multireads"])
def test_replicates_stay_as_alike_with_rescue(trial, pipe):
    """Made-up methylation sets them 0.1 or more further apart. Among so few copies, chance gives up to 0.02."""
    without, with_rescue = getattr(trial, pipe).replicate_difference
    assert with_rescue <= without + 0.02
