"""The regional model's tables and C code against the oracle."""

import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from methstream.contexts import CG, CHH, METHYLATED, NO_STRAND
from methstream.core import lib
from methstream.hmm import passes
from methstream.hmm.kernel import KeyedSteps, Steps, Tables, intern
from methstream.hmm.model import ChainBlock, Decoded
from methstream.impute.regional.allowances import NO_ALLOWANCES
from methstream.impute.regional.calling import Caller
from methstream.impute.regional.levels import LEVELS
from methstream.impute.regional.model import STATISTICS, WEIGHTS_SHAPE, RegionalModel
from methstream.impute.regional.switching import Switching
from methstream.impute.regional.units import (
    CLASS_OF,
    CONTEXT_NAMES,
    GAP_OF_BIN,
    RESTART_BIN,
    covered_units,
    gap_bins,
    unpack,
)
from methstream.impute.stored_chain import StoredChain
from methstream.sites import Contigs, Sites
from tests.impute.regional import oracle
from tests.impute.regional.samples import cytosines, sequenced

PATCHES = ("none", "unconverted", "methylated")


def random_model(patches="none", **allowed):
    random = np.random.default_rng(3)
    weights = random.random(WEIGHTS_SHAPE) ** 4 + 1e-6
    # The minus patch is quiet. The plus patch is so in CHH too, if it stands for methylation.
    weights[:, 0, 6] = 100
    weights[CLASS_OF == CHH, 0, 7] = 100 if patches == "methylated" else 1e-3
    borders = np.triu(random.random((8, 8)), 1) / 2000
    switching = Switching(random.dirichlet(np.full(8, 5)), borders + borders.T)
    weights /= weights.sum(axis=1, keepdims=True)
    model = RegionalModel(weights, np.array([0.9, 0.6]), 0.007, switching, patches != "none", (0, 1, 2))
    return replace(model, allowances=NO_ALLOWANCES._replace(**allowed))


@pytest.fixture(scope="module")
def sites():
    """Three contigs, with rows left out, gaps of all sizes, rows without a strand, and depths up to a pile-up."""
    random = np.random.default_rng(4)
    sites = cytosines(1000)
    sites = sites[np.flatnonzero(random.random(len(sites)) < 0.9)][:300]
    total = random.choice([0, 0, 1, 2, 5, 30, 255, 256, 100_000], len(sites))
    jumps = random.choice([7, 19, 60, 900, 2**24, 2**33], len(sites)) * (random.random(len(sites)) < 0.1)
    return Sites(
        Contigs("abc"),
        np.digitize(np.arange(len(sites)), [120, 121]).astype(np.int32),
        sites.position + jumps.cumsum(),
        np.where(random.random(len(sites)) < 0.05, NO_STRAND, sites.strand).astype(np.uint8),
        sites.context,
        random.binomial(total, random.choice([0, 0.1, 0.6, 1], len(sites))).astype(np.uint32),
        total.astype(np.uint32),
    )


@pytest.mark.parametrize("patches", PATCHES)
def test_calls_are_the_oracles_however_the_chain_is_cut(sites, patches, runtime, forward_backward):
    model, units = random_model(patches, shared_evidence=0.5, grid_error=0.005), oracle.units_of(sites)
    assert {unit.context[:3] for unit in units if len(unit.rows) == 2} == {"CG ", "CWG"}
    posterior = forward_backward(*oracle.chain_of(model, units))[0]
    level, methylated = oracle.calls(model, units, posterior, patches == "unconverted")
    by_site = zip(level, methylated, sites.methylated.tolist(), sites.total.tolist(), strict=True)
    level, methylated = np.transpose([oracle.refined(*site, 0.007 + 0.993 * 0.1) for site in by_site])
    with closing(StoredChain([sites], runtime, block_sites=runtime.chunk_sites + 20)) as stored:
        blocks = passes.decode(
            model, stored, runtime, lambda block: replace(block.sites, calls=Caller(model).calls(block)), []
        )
        calls = Sites.join(list(blocks)).calls
    assert calls.level == pytest.approx(level, abs=1e-5)
    assert calls.posterior_meth == pytest.approx(methylated, abs=1e-5)
    assert calls.posterior_unmeth == pytest.approx(1 - methylated, abs=1e-5)
    assert calls.posterior_max == pytest.approx(np.maximum(methylated, 1 - methylated), abs=1e-5)
    assert ((calls.status == METHYLATED) == (methylated > 0.5)).all()


@pytest.mark.parametrize("patches", PATCHES[:2])
def test_expected_counts_are_the_oracles(sites, patches, forward_backward):
    model, units = random_model(patches, shared_evidence=0.5), oracle.units_of(sites)
    posterior, _, log_likelihood = forward_backward(*oracle.chain_of(model, units))
    (row_keys, rows), (entry_keys, entries) = map(intern, model.keys(ChainBlock(sites)))
    sums = Tables(model.log_emissions(row_keys), model.transitions(entry_keys)).expect(Steps(rows, entries))
    assert sums.log_likelihood == pytest.approx(log_likelihood, abs=0.01)
    expected = oracle.level_counts(model, units, posterior)
    found = model.statistics(row_keys, sums.visits, entry_keys, sums.moves).view(STATISTICS)[0]
    for name, theirs in zip(("draws", "zero_reads", "pairs"), expected, strict=True):
        assert found[name] == pytest.approx(theirs, rel=1e-3, abs=1e-5)
    assert (found["moves"][entry_keys] == sums.moves).all()


def test_log_emissions_are_the_oracles_to_the_last_digits(sites):
    model, units = random_model("unconverted"), oracle.units_of(sites)
    keys = model.keys(ChainBlock(sites))[0]
    expected = np.log(oracle.chain_of(model, units)[0])
    np.testing.assert_allclose(model.log_emissions(keys[keys != lib.MS_REGIONAL_PARTNER]), expected, 1e-13, 1e-13)


def test_keys_of_a_long_block_are_the_oracles():
    sites = sequenced(cytosines(20_000), 0.5, 5)
    for start in range(12):  # so that a pair lies across each cut that the C makes
        block = sites[start : start + 2049 - start % 3]
        units, keys = oracle.units_of(block), random_model().keys(ChainBlock(block))[0]
        contexts, methylated, total = unpack(keys[keys != lib.MS_REGIONAL_PARTNER])
        assert [CONTEXT_NAMES[context] for context in contexts] == [unit.context for unit in units]
        assert np.array_equal(np.dstack([methylated, total]), [unit.counts for unit in units])


def test_covered_units_are_the_oracles(sites):
    units = [unit for unit in oracle.units_of(sites) if any(total for _, total in unit.counts)]
    keys, positions, depths = covered_units(ChainBlock(sites), 2**40)
    firsts = [min(unit.rows.values()) for unit in units]
    assert (keys == random_model().keys(ChainBlock(sites))[0][firsts]).all()
    assert positions.tolist() == [int(sites.contig[row]) * 2**40 + sites.position[row] for row in firsts]
    assert depths.tolist() == [min(sites.total[list(unit.rows.values())].max(), 65535) for unit in units]


def test_portable_path_gives_the_same_bytes(on_both_paths):
    model = random_model("unconverted", molecule_prior=0.01, shared_evidence=0.5, grid_error=0.005, dense_from=0.75)
    sites = sequenced(cytosines(20_000), 0.5, 50)

    def results():
        keyed = KeyedSteps.of(*model.keys(ChainBlock(sites)))
        tables = keyed.tables(model)
        sums = tables.expect(keyed.steps)
        calls = Caller(model).calls(Decoded(sites, keyed.row_keys, keyed.steps.rows, tables.decode(keyed.steps)[0]))
        statistics = model.statistics(keyed.row_keys, sums.visits, keyed.entry_keys, sums.moves)
        return [array.tobytes() for array in (statistics, *calls.columns().values())]

    portable, best = on_both_paths(results)
    assert portable == best


def test_rows_past_the_first_batch_get_the_same_results():
    model, sites = random_model("unconverted"), sequenced(cytosines(150_000), 0.5, 100)
    row_keys, rows = intern(model.keys(ChainBlock(sites))[0])
    assert len(row_keys) > 2 * 8192
    posterior = np.random.default_rng(6).dirichlet(np.ones(8), len(sites)).astype(np.float32)
    backwards = row_keys[::-1].copy()
    assert (model.log_emissions(row_keys) == model.log_emissions(backwards)[::-1]).all()
    ahead = Caller(model).calls(Decoded(sites, row_keys, rows, posterior))
    behind = Caller(model).calls(Decoded(sites, backwards, np.uint32(len(row_keys) - 1) - rows, posterior))
    assert (ahead.level == behind.level).all()
    visits = posterior[: len(row_keys)].astype(float)
    no_moves = np.zeros(0, np.uint64), np.zeros((0, 8, 8))
    statistics = model.statistics(backwards, visits[::-1].copy(), *no_moves)
    assert model.statistics(row_keys, visits, *no_moves) == pytest.approx(statistics)


def test_every_gap_falls_in_the_bin_around_it():
    gaps = np.unique([2**power + offset for power in range(3, 24) for offset in (-8, -5, -1, 0, 1, 2**power - 1)])
    assert GAP_OF_BIN[gap_bins(gaps)].tolist() == [oracle.binned(int(gap)) for gap in gaps]
    assert gap_bins(np.array([-1, -(2**63), 2**24, 2**63 - 1])).tolist() == [RESTART_BIN] * 4


def test_expected_paths_are_the_integrals_over_the_gap():
    switching, gap_bin = random_model().switching, 25
    gap, moves = GAP_OF_BIN[gap_bin], np.zeros((RESTART_BIN + 1, 8, 8))
    moves[gap_bin] = np.random.default_rng(5).random((8, 8))
    moves[RESTART_BIN] = 1000
    ends = moves[gap_bin] / oracle.transition(switching, gap)
    points = (np.arange(200) + 0.5) / 200 * gap
    parts = [oracle.transition(switching, x).T @ ends @ oracle.transition(switching, gap - x).T for x in points]
    occupancy = np.mean(parts, axis=0) * gap
    bases, borders = switching.expected_paths(moves)
    assert bases.sum() == pytest.approx(gap * moves[gap_bin].sum())
    assert bases == pytest.approx(occupancy.diagonal(), rel=1e-3)
    assert borders == pytest.approx(occupancy * switching.borders / switching.shares[:, None], rel=1e-3)


def test_read_distribution_has_each_types_mean():
    model = random_model()
    distribution = model.read_distribution(CG, 12)
    assert distribution.sum(axis=1) == pytest.approx(1)
    assert distribution @ np.arange(13) / 12 == pytest.approx(oracle.rates_of(model) @ model.weights[:4].mean(axis=0))


def test_region_names_tell_the_types_apart():
    model = random_model("unconverted")
    percent = round(100 * LEVELS @ model.weights[:4, :, 0].mean(axis=0))
    assert model.state_names[0].startswith(f"type1_CG{percent}_CHG")
    assert model.state_names[6:] == ("unconverted_minus", "unconverted_plus")
    assert random_model("methylated").state_names[6:] == ("one_strand_minus", "one_strand_plus")


def test_a_saved_model_gives_the_same_tables(sites):
    model = random_model("unconverted")
    loaded = RegionalModel.from_json(json.loads(json.dumps(model.as_json())))
    rows, entries = model.keys(ChainBlock(sites))
    assert (loaded.log_emissions(rows) == model.log_emissions(rows)).all()
    assert (loaded.transitions(entries) == model.transitions(entries)).all()
    assert (loaded.conversion, loaded.state_names) == (model.conversion, model.state_names)


@pytest.mark.parametrize(
    "damage",
    [
        {"floor": 0},
        {"floor": float("nan")},
        {"ties": {"CG": 2, "CWG": 0.5}},
        {"shares": [1, 0, 0, 0, 0, 0, 0, 0]},
        {"shares": [0.5, 0.5]},
        {"borders": np.triu(np.full((8, 8), 1e-4), 1).tolist()},
        {"borders": np.zeros((8, 8)).tolist()},
        {"levels": [0, 1]},
        {"weights": {}},
        {"classes": []},
        {"classes": ["CpG"]},
        {"has_patches": "no"},
        {"unconverted_share": 1},
        {"control_conversion": 0.1},
        {"allowances": NO_ALLOWANCES.as_json() | {"repeat_chance": 2}},
        {"context_shares": dict.fromkeys(oracle.CONTEXT_NAMES, 1)},
    ],
    ids=lambda damage: next(iter(damage)),
)
def test_a_damaged_model_is_refused(damage):
    with pytest.raises((KeyError, ValueError)):
        RegionalModel.from_json(random_model().as_json() | damage)


def test_keys_that_no_site_can_have_are_refused():
    for key in (200 << 32, 5 | 4 << 8):
        with pytest.raises(RuntimeError):
            random_model().log_emissions(np.array([key], np.uint64))
