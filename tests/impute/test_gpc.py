"""The warning of NOMe-seq."""

from dataclasses import replace

import numpy as np
import pytest

from methstream import api
from methstream.contexts import PLUS
from methstream.impute.outcome import Outcome
from methstream.simulate import Design, Simulation
from methstream.sites import Sites


def warnings_of(chunks):
    outcome = Outcome()
    list(api.impute(chunks, api.ImputeOptions(method="binomial"), outcome=outcome))
    return [warning for warning in outcome.warnings if "NOMe-seq" in warning]


@pytest.mark.parametrize("profile", ["plant", "mammal"])
@pytest.mark.parametrize("accessible", [0, 0.3])
def test_methylation_after_a_g_draws_the_warning(profile, accessible):
    simulation = Simulation(Design(contigs=(60_000,), profile=profile, depth=2))
    sites, genome = Sites.join([*simulation.counts()]), b"".join(b"".join(simulation.fasta()).splitlines()[1:])
    firsts = np.where(sites.strand == PLUS, sites.position - 2, sites.position - 1)
    is_gpc = np.array([genome[first : first + 2].upper() == b"GC" for first in firsts])
    added = np.random.default_rng(1).binomial(sites.total - sites.methylated, accessible * is_gpc).astype(np.uint32)
    assert bool(warnings_of([replace(sites, methylated=sites.methylated + added)])) == bool(accessible)


@pytest.mark.parametrize("name", ["col0", "wt", "met1"])
def test_real_plants_draw_none(shared, name):
    assert not warnings_of(api.read_table(shared / f"arabidopsis/{name}.CX.gz"))
