from dataclasses import replace

import numpy as np
import pytest

from methstream import api
from methstream.contexts import CG, CHG, METHYLATED, TRINUCLEOTIDES
from methstream.core import lib, pointer
from methstream.impute.outcome import Outcome
from methstream.runtime import Runtime
from methstream.sites import Contigs, Multireads, Sites

STEP, FLANK, COPY, EDGE, DEPTH = 5, 200, 160, 16, 10  # a cytosine every STEP bases; the lengths are in cytosines
FAMILIES = 24


def library(own, family, chance=0.5, edges=True):
    """Copies between flanks. `own` and `family` say, for each copy, how methylated it is and its multireads are.

    Returns the sites, and for each its copy's number if it lies beyond the reach of unique reads, or else -1.
    """
    rng = np.random.default_rng(3)
    count = FAMILIES * (FLANK + COPY)
    number, offset = np.divmod(np.arange(count), FLANK + COPY)
    depth_in_copy = np.minimum(offset - FLANK, FLANK + COPY - 1 - offset)
    unique_share = np.where(depth_in_copy < 0, 1, edges * np.clip(1 - depth_in_copy / EDGE, 0, 1))
    classes = rng.choice(3, count, p=[0.25, 0.25, 0.5])
    full = np.array([0.9, 0.6, 0.08])[classes]

    def reads(share, methylation):
        total = rng.poisson(DEPTH * share)
        return rng.binomial(total, 0.004 + 0.99 * full * methylation).astype(np.uint32), total.astype(np.uint32)

    unique = reads(
        unique_share, np.where(depth_in_copy < 0, rng.random(FAMILIES)[number] < 0.4, np.resize(own, FAMILIES)[number])
    )
    multi = reads(1 - unique_share, np.resize(family, FAMILIES)[number])
    context = np.array([TRINUCLEOTIDES.index(name) for name in ("CGA", "CAG", "CAT")], np.uint8)[classes]
    place = np.zeros(count, np.int32), STEP * np.arange(1, count + 1), np.zeros(count, np.uint8), context
    multireads = Multireads(*multi, (chance * (multi[1] > 0)).astype(np.float32))
    return Sites(Contigs(["c"]), *place, *unique, multireads=multireads), np.where(depth_in_copy > 2 * EDGE, number, -1)


def impute(chunks, runtime=None, **options):
    outcome = Outcome()
    return Sites.join(list(api.impute(chunks, api.ImputeOptions(**options), runtime=runtime, outcome=outcome))), outcome


def inner_cg(called, copy, parity=None):
    inner = (copy >= 0) & (called.context_class == CG)
    return called[inner if parity is None else inner & (copy % 2 == parity)].calls


def as_bytes(sites):
    return b"".join(column.tobytes() for column in replace(sites, multireads=None).columns().values())


def test_copies_that_are_alike_take_their_familys_level():
    sites, copy = library([1, 0], [1, 0], edges=False)
    called, outcome = impute([sites])
    assert inner_cg(called, copy, 0).level.mean() > 0.75
    assert inner_cg(called, copy, 1).level.mean() < 0.12
    assert (called.methylated.tolist(), called.total.tolist()) == (sites.methylated.tolist(), sites.total.tolist())
    assert np.count_nonzero(sites.multireads.total) <= outcome.multiread_sites < 1.1 * FAMILIES * COPY
    assert f"multireads informed {outcome.multiread_sites:,} of them" in outcome.summary().lines


def test_a_half_methylated_family_gives_no_confident_call_of_a_copy():
    sites, copy = library([1, 0], [0.5], edges=False)
    calls = inner_cg(impute([sites])[0], copy)
    assert (calls.posterior_max >= 0.9).mean() < 0.01  # by chance, all of a site's reads may agree
    assert calls.level.mean() == pytest.approx(0.45, abs=0.1)


def test_unique_reads_at_the_edges_tell_which_copy_is_methylated():
    sites, copy = library([1, 0], [0.5])
    called = impute([sites])[0]
    assert inner_cg(called, copy, 0).level.mean() > 0.75
    assert inner_cg(called, copy, 1).level.mean() < 0.12


def test_a_copy_that_the_reference_lacks_makes_no_other_methylated():
    sites, copy = library([0], [1 / 3])
    called = impute([sites])[0]
    assert METHYLATED not in called.calls.status[copy >= 0]
    assert inner_cg(called, copy).level.mean() < 0.08


def test_copies_that_are_all_half_methylated_are_called_methylated():
    sites, copy = library([0.5], [0.5])
    calls = inner_cg(impute([sites])[0], copy)
    assert (calls.status == METHYLATED).mean() > 0.95
    assert calls.level.mean() == pytest.approx(0.45, abs=0.07)


def test_multireads_count_for_more_the_likelier_they_are_from_here():
    levels = []
    for chance in (0.05, 0.95):
        sites, copy = library([1], [1], chance, edges=False)
        levels.append(impute([sites])[0].calls.level[(copy >= 0) & (sites.context_class == CHG)].mean())
    assert levels[0] + 0.02 < levels[1] == pytest.approx(0.6, abs=0.06)
    assert levels[0] > 0.52  # these copies are alike, so even unlikely reads are hardly shrunk


def test_sites_away_from_multireads_are_called_as_without_the_columns():
    sites, _ = library([1, 0], [0.5])
    offset = np.arange(len(sites)) % (FLANK + COPY)
    away = (offset > 10) & (offset < FLANK - 10)
    plain = impute([replace(sites, multireads=None)])[0]
    assert as_bytes(impute([sites])[0][away]) == as_bytes(plain[away])
    none = Multireads(*(0 * column for column in sites.multireads.columns().values()))
    called, outcome = impute([replace(sites, multireads=none)])
    assert (as_bytes(called), outcome.multiread_sites) == (as_bytes(plain), 0)


def test_a_saved_model_other_chunks_and_threads_give_the_same_bytes(tmp_path):
    sites, _ = library([1, 0], [0.5])
    sites = replace(Sites.join([sites] * 9), position=STEP * np.arange(1, 9 * len(sites) + 1))  # more than one block
    model = str(tmp_path / "model.json")
    first = impute([sites], save_model=model)[0]
    pieces = [sites[start : start + 9999] for start in range(0, len(sites), 9999)]
    assert as_bytes(impute(pieces, Runtime(threads=3), model=model)[0]) == as_bytes(first)


def test_bins_use_them():
    sites, _ = library([1], [1], edges=False)
    called = impute([sites], bin_size=50)[0]
    assert called.calls.level[(called.total == 0) & (called.context_class == CG)].mean() > 0.75


def test_the_deepest_counts_overflow_nothing():
    sites, _ = library([1, 0], [0.5])
    for column in (sites.methylated, sites.total, sites.multireads.total):
        column[FLANK + 5] = 2**32 - 1
    sites.multireads.methylated[FLANK + 50] = sites.multireads.total[FLANK + 50] = 2**32 - 1
    calls = impute([sites])[0].calls
    assert ((calls.level >= 0) & (calls.level <= 1)).all()
    assert calls.status[FLANK + 5] == METHYLATED


@pytest.mark.parametrize("method", ["joint", "separate", "binomial"])
def test_the_other_methods_say_that_they_ignore_them(method):
    sites = library([1, 0], [0.5])[0][:3000]
    called, outcome = impute([sites], method=method)
    assert as_bytes(called) == as_bytes(impute([replace(sites, multireads=None)], method=method)[0])
    assert any("ignores the multiread columns" in warning for warning in outcome.warnings)


def test_the_chain_agrees_with_plain_matrices():
    rng, count = np.random.default_rng(8), 20
    emissions = rng.random((count, 12, 8)).astype(np.float32) ** 4
    types, relations = rng.dirichlet(np.ones(8)), rng.dirichlet(np.ones(12), count)
    lasts = rng.random((3, count)) * (np.arange(count) > 0)
    arrays = [np.array(values, np.float32) for values in (emissions, types, relations, *lasts)]
    posterior, scales = np.empty_like(emissions), np.empty(count, np.float32)
    lib.ms_family_decode([[count, *map(pointer, arrays)]], pointer(posterior), pointer(scales))

    new_share = np.eye(12)
    new_share[:5, :5], new_share[5:10, 5:10] = [0.25] * 4 + [0], [0] + [0.25] * 4
    steps = []
    for window, (of_type, of_relation, of_share) in enumerate(lasts.T):
        share = of_share * np.eye(12) + (1 - of_share) * new_share
        relation = of_relation * np.eye(12) + (1 - of_relation) * relations[window]
        move = np.kron(share @ relation, of_type * np.eye(8) + (1 - of_type) * types)
        steps.append(move * emissions[window].ravel())
    forward, backward = [np.full(96, 1 / 96)], [np.ones(96)]
    for step, from_end in zip(steps, reversed(steps), strict=True):
        forward.append(forward[-1] @ step)
        backward.insert(0, from_end @ backward[0])
    likelihood = forward[-1].sum()
    assert np.log(scales).sum() == pytest.approx(np.log(likelihood), rel=1e-5)
    wanted = np.array(forward[1:]) * backward[1:] / likelihood
    assert posterior.reshape(count, -1) == pytest.approx(wanted, rel=1e-3, abs=1e-9)
