"""The rows of long gaps, beside a plain search."""

from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import pytest

from methstream.contexts import CG, UNMETHYLATED
from methstream.hmm.kernel import KeyedSteps
from methstream.hmm.model import ChainBlock, Decoded
from methstream.impute.regional.calling import Caller
from methstream.impute.regional.gaps import Coverage, doubts_by_site
from methstream.impute.stored_chain import StoredChain
from methstream.runtime import Runtime
from methstream.sites import Contigs
from tests.impute.regional.samples import sequenced
from tests.impute.regional.test_fit import CLASSES, SITES, called
from tests.impute.regional.test_model import random_model


def rows_in_long_gaps(sites, longest):
    found = []
    for (_, has_reads), group in groupby(range(len(sites)), lambda row: (sites.contig[row], sites.total[row] > 0)):
        rows = list(group)
        if (
            not has_reads
            and sum(min(after - before, 100) for before, after in pairwise(sites.position[rows])) > longest
        ):
            found += rows
    return found


@pytest.mark.parametrize("longest", [150, 199.5, 200, 700])
@pytest.mark.parametrize("spacing", [1, 40])
def test_every_long_gap_is_found(longest, spacing):
    random, sites = np.random.default_rng(1), SITES[:4000]
    total = (random.random(len(sites)) < spacing / 200).astype(np.uint32)
    contig = (np.arange(len(sites)) // 1000).astype(sites.contig.dtype)
    sites = replace(sites, contigs=Contigs(list("abcd")), contig=contig, position=sites.position * spacing)
    sites = replace(sites, methylated=0 * total, total=total)
    wanted = rows_in_long_gaps(sites, longest)
    assert 0 < len(wanted) < np.sum(total == 0)
    gaps = Coverage(longest, np.ones(33)).long_gaps(sites)
    assert [row for first, end, *_ in gaps for row in range(first, end)] == wanted


def gapped_sites():
    random, sites = np.random.default_rng(2), SITES[:6000]
    total = (random.choice([0, 1, 2, 5, 40], len(sites)) * (np.arange(len(sites)) % 300 > 150)).astype(np.uint32)
    total[-200:] = total[2000:3000] = 0
    contig = (np.arange(len(sites)) // 1000).astype(sites.contig.dtype)
    return replace(sites, contigs=Contigs(list("abcdef")), contig=contig, methylated=total, total=total)


def test_a_gap_is_unseen_as_far_as_the_reads_at_both_edges_stop_at_once():
    sites, edge_depths = gapped_sites(), np.linspace(0.02, 0.04, 33)

    def odds(end, step):
        rows = [row for row in range(end + step, end + 5 * step, step) if 0 <= row < len(sites)]
        if not rows or sites.contig[rows[0]] != sites.contig[end]:
            return 1
        depth = min(max(sites.total[r] for r in rows if abs(sites.position[r] - sites.position[rows[0]]) <= 10), 32)
        return edge_depths[depth] * 2.0**depth

    gaps = Coverage(150, edge_depths).long_gaps(sites)
    assert gaps[gaps["is_contig"] > 0].tolist() == [(2000, 3000, 0, 1)]
    gaps = gaps[gaps["is_contig"] == 0]
    assert gaps["unseen"].tolist() == [min(odds(first, -1) * odds(end - 1, 1), 1) for first, end, *_ in gaps]
    assert gaps["unseen"].min() < gaps["unseen"].max() == 1


def test_calls_in_gaps_lean_to_one_type_and_are_never_sure():
    sites, model = gapped_sites(), random_model(repeat_chance=0.4, deletion_chance=0.15)
    keyed, coverage = KeyedSteps.of(*model.keys(ChainBlock(sites))), Coverage(150, np.full(33, 0.03))
    given = np.random.default_rng(3).dirichlet(np.ones(8), len(sites)).astype(np.float32)
    decoded = Decoded(sites, keyed.row_keys, keyed.steps.rows, given.copy())
    calls = Caller(model, coverage).calls(decoded)

    moved, in_gaps = np.zeros((len(sites), 1)), np.zeros(len(sites), bool)
    for first, end, unseen, _ in coverage.long_gaps(sites):
        moved[first:end], in_gaps[first:end] = 0.4 * unseen, True
    most_methylated = np.eye(8)[model.mean_levels.sum(axis=0).argmax()]
    assert decoded.posterior == pytest.approx(given * (1 - moved) + moved * most_methylated, abs=1e-6)
    uncapped = Caller(model).calls(decoded).posterior_meth
    assert uncapped[in_gaps].max() > 0.85
    expected = np.where(in_gaps, np.minimum(uncapped, 0.85), uncapped)
    assert uncapped[2000:3000].max() > 0.6
    expected[2000:3000] = uncapped[2000:3000].clip(0.4, 0.6)
    assert (calls.posterior_meth == expected).all()
    doubts = np.where(sites.contig == 2, 0.4, 0.15) * in_gaps
    assert doubts_by_site(coverage.long_gaps(sites), len(sites), model.allowances) == pytest.approx(doubts)
    assert calls.posterior_unmeth == pytest.approx(1 - calls.posterior_meth, abs=1e-6)


@pytest.mark.parametrize("states", [2, 3])
def test_a_contig_without_reads_has_the_samples_mean_and_no_sure_call(states):
    """As in an insect, whose most methylated regions are a few genes."""
    is_empty, in_gene = np.arange(len(SITES)) >= 70_000, SITES.position % 20_000 < 1000
    sites = replace(SITES, contigs=Contigs(["read", "empty"]), contig=is_empty.astype(SITES.contig.dtype))
    calls, _ = called(sequenced(sites, 0.8 * in_gene * (CLASSES == CG), 10 * ~is_empty), states=states)
    means = [calls.level[(CLASSES == CG) & chosen].mean() for chosen in (is_empty, ~is_empty)]
    assert means[0] == pytest.approx(means[1], abs=0.02)
    assert (calls.status[is_empty] == UNMETHYLATED).all()
    assert calls.posterior_max[is_empty] == pytest.approx(0.6)
    assert calls.posterior_meth[is_empty] == pytest.approx(0.4)


def test_a_gap_that_fills_a_block_is_no_contig():
    contig = np.repeat(np.arange(4, dtype=SITES.contig.dtype), [20_000, 500, 20_000, len(SITES) - 40_500])
    has_reads = (contig != 2) & (np.abs(np.arange(len(SITES)) - 55_000) > 10_000)
    sites = sequenced(replace(SITES, contigs=Contigs(list("abcd")), contig=contig), 0, 10 * has_reads)
    chain = StoredChain([sites], Runtime(), block_sites=4000)
    coverage = Coverage.of(chain)
    assert coverage.contig_has_reads.tolist() == [True, True, False, True]
    blocks = [chain.read(index).sites for index in range(len(chain))]
    kinds = {(block.contig[first], *rest) for block in blocks for first, _, *rest in coverage.long_gaps(block).tolist()}
    assert kinds == {(2, 0, 1), (3, 1, 0)}
