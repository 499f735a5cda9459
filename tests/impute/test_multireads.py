from dataclasses import replace

import numpy as np
import pytest

from methstream import api
from methstream.contexts import CG, CHG, INTERMEDIATE, METHYLATED, TRINUCLEOTIDES
from methstream.errors import DataError
from methstream.impute.method import FitInput
from methstream.impute.multireads.calling import using_multireads
from methstream.impute.outcome import Outcome
from methstream.impute.regional.method import RegionalMethod
from methstream.impute.stored_chain import StoredChain
from methstream.runtime import Runtime
from methstream.sites import Contigs, Multireads, Sites

STEP, FLANK, COPY, EDGE, DEPTH = 5, 200, 160, 16, 10  # the mean bases between cytosines; the lengths are in cytosines
FAMILIES = 24


def library(own, family, chance=0.5, edges=True, unit=None, depth=DEPTH, reach=EDGE, spread=0, length=COPY):
    """Copies between flanks. `own` and `family` say, for each copy, how methylated it is and its multireads are.

    With `unit`, the cytosines' spacing comes again after so many of them, as in a tandem array. Without `spread`, the
    methylated sites of a context all have one level.
    Returns the sites, and for each its copy's number if it lies beyond the reach of unique reads, or else -1.
    """
    rng = np.random.default_rng(3)
    count = FAMILIES * (FLANK + length)
    number, offset = np.divmod(np.arange(count), FLANK + length)
    depth_in_copy = np.minimum(offset - FLANK, FLANK + length - 1 - offset)
    unique_share = np.where(depth_in_copy < 0, 1, edges * np.clip(1 - depth_in_copy / reach, 0, 1))
    classes = rng.choice(3, count, p=[0.25, 0.25, 0.5])
    full = np.array([0.9, 0.6, 0.08])[classes] ** np.random.default_rng(5).lognormal(0, spread, count)

    def reads(share, methylation):
        total = rng.poisson(depth * share)
        return rng.binomial(total, 0.004 + 0.99 * full * methylation).astype(np.uint32), total.astype(np.uint32)

    unique = reads(
        unique_share, np.where(depth_in_copy < 0, rng.random(FAMILIES)[number] < 0.4, np.resize(own, FAMILIES)[number])
    )
    multi = reads(1 - unique_share, np.resize(family, FAMILIES)[number])
    context = np.array([TRINUCLEOTIDES.index(name) for name in ("CGA", "CAG", "CAT")], np.uint8)[classes]
    spacings = np.random.default_rng(4).integers(1, 2 * STEP, count)
    if unit:
        spacings = np.resize(spacings[:unit], count)
    place = np.zeros(count, np.int32), np.cumsum(spacings), np.zeros(count, np.uint8), context
    multireads = Multireads(*multi, (chance * (multi[1] > 0)).astype(np.float32))
    return Sites(Contigs(["c"]), *place, *unique, multireads=multireads), np.where(
        depth_in_copy > reach + EDGE, number, -1
    )


def impute(chunks, runtime=None, **options):
    outcome = Outcome()
    return Sites.join(list(api.impute(chunks, api.ImputeOptions(**options), runtime=runtime, outcome=outcome))), outcome


def end_to_end(parts):
    steps = np.concatenate([np.diff(part.position, prepend=0) for part in parts])
    return replace(Sites.join(parts), position=np.cumsum(steps))


def fitted(sites):
    """The chain, and what calls it."""
    unique, chain = (StoredChain([table], Runtime()) for table in (replace(sites, multireads=None), sites))
    method, _ = RegionalMethod.fit(FitInput(unique, None, "x"), api.ImputeOptions(), Runtime())
    return chain, using_multireads(method, chain, Outcome(), Runtime())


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


@pytest.mark.parametrize(("chance", "depth", "most"), [(0.5, DEPTH, 0.01), (0.25, DEPTH, 0.01), (0.5, 4, 0.03)])
def test_a_half_methylated_family_gives_no_confident_call_of_a_copy(chance, depth, most):
    sites, copy = library([1, 0], [0.5], chance, edges=False, depth=depth)
    calls = inner_cg(impute([sites])[0], copy)
    assert (calls.posterior_max >= 0.9).mean() < most  # by chance, all of a site's reads may agree
    assert calls.level.mean() == pytest.approx(0.45, abs=0.1)


def test_unique_reads_at_the_edges_tell_which_copy_is_methylated():
    sites, copy = library([1, 0], [0.5])
    called = impute([sites])[0]
    assert inner_cg(called, copy, 0).level.mean() > 0.75
    assert inner_cg(called, copy, 1).level.mean() < 0.12


@pytest.mark.parametrize(("reach", "beyond", "most"), [(50, 4, 0.03), (25, 4, 0.02), (25, 15, 0.02), (25, 25, 0.05)])
def test_reads_that_rescue_took_from_the_edges_leave_the_other_copies_unmethylated(reach, beyond, most):
    """One copy in four is methylated. Its reads were placed up to some cytosines `beyond` the unique reads."""
    sites, copy = library([1, 0, 0, 0, 1, 1, 0, 0], [0.2] * 4 + [1, 1, 0, 0], chance=0.25, depth=7, reach=reach)
    in_mixed_family = np.arange(len(sites)) // (FLANK + COPY) % 8 < 4
    is_reached = np.convolve(sites.total, np.ones(2 * beyond + 1), "same") > 0
    sites.multireads.methylated[in_mixed_family & is_reached] = 0
    calls = impute([sites])[0][in_mixed_family & (copy >= 0) & (copy % 4 > 0) & (sites.context_class == CG)].calls
    assert calls.level.mean() < most


def test_sites_that_all_have_one_level_do_not_take_on_the_noise_of_their_multireads():
    sites, copy = library([1], [1], depth=20)
    levels = impute([sites])[0].calls.level[(copy >= 0) & (sites.context_class == CHG)]
    assert np.sqrt(np.square(levels - 0.6).mean()) < 0.02


def test_the_outer_units_of_an_array_do_not_speak_for_the_inner_ones():
    levels = []
    for unit in (None, 20):
        sites, copy = library([1, 0], [0.5], chance=0.125, unit=unit)
        called = impute([sites])[0]
        levels.append([inner_cg(called, copy, parity).level.mean() for parity in (0, 1)])
    assert levels[0][0] - levels[0][1] > 0.6
    assert levels[1] == pytest.approx([0.45, 0.45], abs=0.1)


@pytest.mark.parametrize("cells", [0.15, 0.2])
def test_copies_methylated_in_few_cells_are_told_from_unmethylated_ones(cells):
    sites, copy = library([1, 0, 1, 1], [0.5, 0.5, 1, 1], spread=0.3, reach=25)
    for reads in (sites, sites.multireads):
        reads.methylated[:] = np.random.default_rng(1).binomial(reads.methylated, cells)
    called = impute([sites])[0]
    low, high = (inner_cg(called, np.where((copy % 4 == 1) == is_low, copy, -1)) for is_low in (True, False))
    assert high.level.mean() == pytest.approx(0.9 * cells, abs=0.03)
    assert low.posterior_meth.mean() < 0.1


def test_one_short_molecule_does_not_settle_a_copy():
    sites, copy = library([1, 0], [0.5])
    number, offset = np.divmod(np.arange(len(sites)), FLANK + COPY)
    is_bare = (number % 6 == 0) & (offset >= FLANK)
    sites.methylated[is_bare] = 0
    sites.total[is_bare] = np.isin(offset[is_bare] - FLANK, range(20, 26))
    assert 0.1 < inner_cg(impute([sites])[0], np.where(is_bare, copy, -1)).level.mean() < 0.4


def test_a_deep_organelles_reads_leave_its_insert_methylated():
    sites, copy = library([1, 0, 1, 1], [0.05, 0.5, 0.5, 1], spread=0.3)
    is_insert = np.arange(len(sites)) // (FLANK + COPY) % 4 == 0
    deep = library([1], [0.05], depth=20 * DEPTH)[0].multireads
    sites.multireads.methylated[is_insert] = deep.methylated[is_insert]
    sites.multireads.total[is_insert] = deep.total[is_insert]
    sites.multireads.chance[sites.multireads.total > 0] = 0.5
    inner = np.where(is_insert, copy, -1)
    alone, called = (inner_cg(impute([table])[0], inner) for table in (replace(sites, multireads=None), sites))
    assert called.level.mean() > alone.level.mean() - 0.03 > 0.6


def test_a_capture_target_is_not_too_deep_beside_many_stray_reads():
    stray, target = library([1], [1], depth=1)[0], library([1], [1], depth=40)[0]
    sites = end_to_end([stray, stray, stray, target])
    finder = fitted(sites)[1].finder
    assert finder.usual_depth < 3 and not finder.windows(sites).is_too_deep.any()


def test_reads_with_a_record_at_each_place_are_not_too_deep():
    sites, _ = library([1], [1], chance=0.01)
    sites.multireads.total[:] *= 20
    finder = fitted(sites)[1].finder
    assert not finder.windows(sites).is_too_deep.any()
    sites.multireads.chance[:] *= 50
    assert finder.windows(sites).is_too_deep.mean() > 0.7


def test_short_reads_make_no_copy_look_deleted():
    sites, copy = library([1], [1], depth=4, reach=4)
    assert (inner_cg(impute([sites])[0], copy).posterior_max > 0.9).mean() > 0.95


def test_other_copies_give_no_confident_call_in_one_that_the_sample_lacks():
    sites, copy = library([1], [1])
    is_lacking = np.arange(len(sites)) // (FLANK + COPY) % 2 == 0
    is_emptied = is_lacking & (np.arange(len(sites)) % (FLANK + COPY) >= FLANK + 1)
    sites.methylated[is_emptied] = sites.total[is_emptied] = 0
    called = impute([sites])[0]
    assert inner_cg(called, copy, 0).posterior_max.max() < 0.9
    assert inner_cg(called, copy, 1).posterior_max.mean() > 0.95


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


@pytest.mark.parametrize("level", [0.25, 0.35, 0.5])
def test_long_copies_at_a_middle_level_are_not_taken_for_a_mixture(level):
    sites, copy = library([1, level], [1, level], chance=0.33, reach=8, length=5 * COPY)
    assert inner_cg(impute([sites])[0], copy, 1).level.mean() == pytest.approx(0.9 * level, abs=0.04)


@pytest.mark.parametrize(("at_ends", "inside"), [(0, 1), (0.8, 0.15)])
def test_copies_whose_ends_are_all_unlike_their_middles_follow_their_multireads(at_ends, inside):
    length = 4 * COPY
    ends, _ = library([at_ends], [at_ends], chance=0.33, spread=0.5, length=length)
    sites, copy = library([inside], [inside], chance=0.33, spread=0.5, length=length)
    offset = np.arange(len(sites)) % (FLANK + length) - FLANK
    is_end = np.minimum(offset, length - offset) < 3 * EDGE
    for name, column in sites.columns().items():
        column[is_end] = ends.columns()[name][is_end]
    calls = inner_cg(impute([sites])[0], np.where(is_end, -1, copy))
    assert calls.level.mean() == pytest.approx(0.9 * inside, abs=0.1)


def test_low_edges_do_not_speak_for_a_long_copy_whose_multireads_are_all_high():
    sites, copy = library([0, 1, 1, 1, 1, 1], [1], spread=0.5, reach=8, length=4 * COPY)
    assert inner_cg(impute([sites])[0], np.where(copy % 6 == 0, copy, -1)).level.mean() > 0.75


def test_three_statuses_tell_half_methylated_copies_from_the_others():
    sites, copy = library([1, 0.5], [1, 0.5])
    called = impute([sites], states=3)[0]
    assert (inner_cg(called, copy, 0).status == METHYLATED).mean() > 0.9
    assert (inner_cg(called, copy, 1).status == INTERMEDIATE).mean() > 0.8


def test_a_stray_multiread_brings_no_methylation_that_the_sample_lacks():
    sites, _ = library([1], [1])
    stray, none = slice(30, 45), np.zeros_like(sites.total)
    sites = replace(sites, multireads=Multireads(none, none.copy(), np.full(len(sites), 0.5, np.float32)))
    sites.methylated[sites.context_class == CG] = 0  # as in met1
    sites.total[stray] = sites.methylated[stray] = 0
    sites.multireads.total[[stray.start, stray.stop - 1]] = 1
    called, outcome = impute([sites])
    assert outcome.multiread_sites == 15
    assert called.calls.level[stray][sites.context_class[stray] == CG].max() < 0.03


def test_a_sites_multireads_count_for_more_the_likelier_they_are_from_here():
    slopes = []
    for chance in (0.1, 0.5):
        sites, copy = library([1, 0], [0.5], chance, spread=1)
        rows = (copy >= 0) & (copy % 2 == 0) & (sites.context_class == CHG) & (sites.multireads.total > 0)
        shown = sites.multireads.methylated[rows] / sites.multireads.total[rows]
        slopes.append(np.polyfit(shown, impute([sites])[0].calls.level[rows], 1)[0])
    assert 0 < 1.5 * slopes[0] < slopes[1]


@pytest.mark.parametrize("chance", [0.05, 0.95])
def test_copies_that_are_alike_take_the_level_of_unlikely_reads_too(chance):
    sites, copy = library([1], [1], chance, edges=False)
    inner_chg = (copy >= 0) & (sites.context_class == CHG)
    assert impute([sites])[0].calls.level[inner_chg].mean() == pytest.approx(0.6, abs=0.06)


def test_segments_follow_the_multireads():
    sites, copy = library([1, 0], [1, 0], edges=False)
    chain, method = fitted(sites)
    [(_, _, types)] = method.call_regions(chain, Runtime(), [])
    levels = method.regional.model.mean_levels[CG, types]
    assert levels[(copy >= 0) & (copy % 2 == 0)].min() > 0.7
    assert levels[(copy >= 0) & (copy % 2 == 1)].max() < 0.1


def test_the_fit_learns_from_every_block():
    def fitted_share_of_high_copies(*methylation):
        parts = [library([level], [level], spread=0.3)[0] for level in methylation for _ in range(8)]
        chain, method = fitted(end_to_end(parts))
        assert len(chain) > 1
        return method.families.relations[-1].reshape(2, -1)[1].sum()

    assert [fitted_share_of_high_copies(0, 1), fitted_share_of_high_copies(1, 0)] == pytest.approx([0.5, 0.5], abs=0.15)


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
    sites = end_to_end([sites] * 9)  # more than one block
    model = str(tmp_path / "model.json")
    first = impute([sites], save_model=model)[0]
    pieces = [sites[start : start + 9999] for start in range(0, len(sites), 9999)]
    assert as_bytes(impute(pieces, Runtime(threads=3), model=model)[0]) == as_bytes(first)


def test_bins_use_them():
    sites, _ = library([1], [1], edges=False)
    called = impute([sites], bin_size=50)[0]
    assert called.calls.level[(called.total == 0) & (called.context_class == CG)].mean() > 0.75


def test_bins_pass_over_a_stray_multiread():
    sites = without_multireads_in(library([1], [1])[0], slice(None))
    sites.multireads.total[30], sites.multireads.chance[30] = 1, 0.5
    plain = impute([replace(sites, multireads=None)], bin_size=100)[0]
    assert as_bytes(impute([sites], bin_size=100)[0]) == as_bytes(plain)


def without_multireads_in(sites, rows):
    for column in sites.multireads.columns().values():
        column[rows] = 0
    return sites


def test_a_repeat_runs_across_a_shallow_librarys_gaps_and_a_little_beyond_its_last_read():
    sites, _ = library([1], [1], edges=False, depth=2)
    offset = np.arange(len(sites)) % (FLANK + COPY) - FLANK
    middle, end = (offset >= 50) & (offset < 100), offset >= COPY - 25
    called = impute([without_multireads_in(sites, middle | end)])[0]
    near_end = end & (offset < COPY - 20)
    for rows in (middle, near_end):
        assert called.calls.level[rows & (sites.context_class == CG)].mean() > 0.7


def test_a_deep_librarys_gap_in_a_repeat_gets_no_confident_call():
    sites, _ = library([1], [1], edges=False)
    offset = np.arange(len(sites)) % (FLANK + COPY) - FLANK
    called = impute([without_multireads_in(sites, (offset >= 20) & (offset < 140))])[0]
    assert called.calls.posterior_max[(offset >= 60) & (offset < 100) & (sites.context_class == CG)].max() < 0.9


def test_a_repeat_does_not_reach_into_the_next_contig():
    sites, _ = library([1], [1], edges=False)
    is_cut_off = np.arange(len(sites)) >= len(sites) - 10
    sites = replace(without_multireads_in(sites, is_cut_off), contigs=Contigs(["c", "d"]))
    sites.contig[is_cut_off] = 1
    plain = impute([replace(sites, multireads=None)])[0]
    assert as_bytes(impute([sites])[0][is_cut_off]) == as_bytes(plain[is_cut_off])


def test_a_table_of_multireads_alone_is_refused_as_such():
    sites, _ = library([1], [1])
    sites.total[:] = sites.methylated[:] = 0
    with pytest.raises(DataError, match="all its reads are multireads"):
        impute([sites])
    with pytest.raises(DataError, match="no coverage"):
        impute([without_multireads_in(sites, slice(None))])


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
