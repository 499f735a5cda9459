"""The scores of random reads, against the oracle."""

import random
from functools import partial

import numpy as np
import pytest

from methstream.core import ffi, lib, pointer
from methstream.rescue.bayes import tiles
from methstream.rescue.bayes.coverage import AROUND
from methstream.rescue.bayes.molecules import PATTERNS
from methstream.rescue.bayes.pileup import Pileup
from methstream.rescue.bayes.places import PLACE, PlaceModel, length_scores
from methstream.rescue.bayes.reads import SCORED_PLACE
from methstream.rescue.bayes.regions import RegionTypeModel
from methstream.rescue.differences import as_candidates
from methstream.rescue.scorer import candidate_batches
from methstream.runtime.buffers import Buffer, struct_dtype
from tests.rescue.bayes.oracle import COMPLEMENT, CONVERSIONS, Chain, laid_bases
from tests.rescue.conftest import unpack

CIGARS = ["30M", "30M", "4S26M", "10M2D20M", "12M3I15M", "8=1X18=3S", "2S10M9N18M"]


def random_lines(genome, generator):
    """Single reads and pairs, some piled deep over a variant, and multireads with three places."""
    lines = []
    for number in range(140):
        contig, strand, deep = generator.choice([*genome]), generator.randrange(2), number >= 80
        contig, position = ("one", 20) if deep else (contig, generator.randrange(90))
        kept, converted = CONVERSIONS[strand]
        rate = generator.choice([0, 0.5, 0.5, 1])  # some molecules escape conversion, and some look like PCR copies
        bases = [converted if b == kept and generator.random() < rate else b for b in genome[contig][position:][:30]]
        bases = "".join(b if generator.random() < 0.95 else generator.choice("ACGTN") for b in bases)
        bases, qualities = "TGCA" + bases[4:] if deep else bases, "".join(generator.choices("#+5?II", k=30))
        cigar, tag = "30M" if deep else generator.choice(CIGARS), f"YD:Z:{'fr'[strand]}"
        if number < 10:
            for place in range(3):
                flipped = place == 2
                sequence = (
                    f"{bases.translate(COMPLEMENT)[::-1]} {qualities[::-1]}" if flipped else f"{bases} {qualities}"
                )
                name, flag = [*genome][place] if number % 2 else contig, 16 * (strand ^ flipped) + 256 * (place > 0)
                start, tag = 1 + (position + 37 * place) % 90, f"YD:Z:{'fr'[strand ^ flipped]}"
                lines.append(f"r{number} {flag} {name} {start} 0 {cigar} * 0 0 {sequence} {tag}")
        elif number % 3:
            lines.append(f"r{number} {16 * strand} {contig} {position + 1} 60 {cigar} * 0 0 {bases} {qualities} {tag}")
        else:
            left, right = position + 1, position + 1 + generator.choice([0, 0, 9])
            lines.append(f"r{number} 99 {contig} {left} 60 {cigar} = {right} 39 {bases} {qualities} {tag}")
            lines.append(f"r{number} 147 {contig} {right} 60 30M = {left} -39 {bases} {qualities} {tag}")
    return lines


def random_sample(bench, seed):
    generator = random.Random(seed)
    bench.genome = {name: "".join(generator.choices("ACGTN", [9, 9, 9, 9, 1], k=130)) for name in bench.genome}
    bench.write_genome()
    lines = random_lines(bench.genome, generator)
    return lines, sorted((read for read in bench.parse(lines) if read.mapq), key=lambda r: (r.reference_id, r.pos))


def random_regions():
    shapes = np.random.default_rng(1)
    mixtures = shapes.dirichlet(np.full(8, 0.3), (5, 8)).transpose(0, 2, 1)
    return RegionTypeModel(mixtures, shapes.uniform(5, 500, 8), shapes.dirichlet(np.ones(8)))


def parts_of(inputs):
    return tiles.tile_parts(inputs.candidates, Pileup(inputs.differences(), inputs.fetch), inputs.runtime)


@pytest.mark.parametrize("tied", [True, False])
def test_scores_are_the_likelihood_given_all_other_reads(bench, runtime, monkeypatch, on_both_paths, tied):
    (lines, unique), regions, found = random_sample(bench, tied), random_regions(), {}
    if runtime.chunk_sites < 100:
        monkeypatch.setattr(tiles, "TILE_BASES", 40)

    def fair_share(position):
        return 1 / (1 + position // 20 % 3)

    def keep_likelihoods(inputs):
        model = PlaceModel(regions, np.zeros(1), tied=tied)
        for part in parts_of(inputs):
            around = np.zeros(part.window.bin_count, AROUND)
            around["fair_share"] = fair_share(part.window.start + 20 * np.arange(len(around)))
            portable, places = on_both_paths(partial(model.explain, part, around))
            assert (places == portable).all()
            for place in places:
                found[place["serial"]] = np.hstack([place[name] for name in fields])
            yield places["serial"], places["fixed"]

    fields = "fixed", "blind", "mismatches", "bases", "log_likelihoods", "types", "depth"
    candidates = bench.run(lines, runtime=runtime, scorer=keep_likelihoods).candidates
    chain = Chain([*bench.genome.values()], unique, regions, tied)
    assert len(candidates) >= 25
    for each in candidates:
        calls = enumerate(each["calls"], each["position"])
        each["bases"] = [(position, "ACGT"[call & 3], call >> 2) for position, call in calls if call]
        each["tile"] = each["contig"], each["position"] // tiles.TILE_BASES
    for each in candidates:
        others = [other for other in candidates if other["tile"] == each["tile"]]
        expected = [chain.fixed_score(each, others, fair_share(each["position"]), blind) for blind in (False, True)]
        expected += [chain.mismatches(each), sum(q >= 15 for _, _, q in each["bases"])]
        expected += [chain.like_place(each), chain.like_genome(each)]
        expected += [chain.like_pattern(each, levels) for levels in PATTERNS]
        assert found[each["serial"]] == pytest.approx([*expected, *chain.means(each)], abs=1e-3)


def test_windows_that_move_along_hold_what_one_long_window_does(bench, runtime):
    (lines, _), spans = random_sample(bench, 2), [(-40, 20), (0, 20), (0, 60), (40, 60), (100, 140)]

    def listed(window):
        rows, gaps = np.zeros((2, window.end - window.start), np.uint32)
        count = lib.ms_bayes_list_sites(window.struct, 0, pointer(rows), pointer(gaps), ffi.NULL)
        return rows[:count].tolist()

    def compare(inputs):
        whole = Pileup(inputs.differences(), inputs.fetch).window(0, -40, 140)
        pileup, bases = Pileup(inputs.differences(), inputs.fetch), "N" * 40 + bench.genome["one"]
        for start, end in spans:
            window, bins = pileup.window(0, start, end), slice((start + 40) // 20, (end + 40) // 20)
            first, last = (sum(base in "CG" for base in bases[: edge + 40]) for edge in (start, end))
            assert listed(window) == listed(whole)[first:last]
            assert window.starts[: window.bin_count].tolist() == whole.starts[bins].tolist()
            assert window.reached[: window.bin_count].tolist() == whole.reached[bins].tolist()
        assert whole.starts.sum() > 20
        yield np.arange(inputs.candidate_count), np.zeros(inputs.candidate_count)

    assert bench.run(lines, runtime=runtime, scorer=compare).candidates


def test_a_stored_read_comes_back_with_its_good_bases(bench, runtime):
    (lines, unique), restored = random_sample(bench, 3), []

    def restore(inputs):
        for batch in candidate_batches(as_candidates(inputs.differences(), inputs.fetch, runtime), 100):
            restored.extend(unpack(batch))
        yield np.arange(inputs.candidate_count), np.zeros(inputs.candidate_count)

    bench.run(lines, runtime=runtime, scorer=restore)
    assert len(restored) == len(unique)
    for each, read in zip(restored, unique, strict=True):
        found = [(at, "ACGT"[call & 3]) for at, call in enumerate(each["calls"], each["position"]) if call]
        assert (each["contig"], "fr"[each["strand"]]) == (read.reference_id, read.get_tag("YD"))
        assert found == [(at, base) for at, base, quality in laid_bases(read)[0] if quality >= 15]


@pytest.mark.parametrize("stored", [b"\0\5\0", b"\0\5\0\4\2\x1c", b"\0\5\0\4\1\x24", b"\0\5\0\xff\x7f\0"])
def test_a_stored_read_that_overruns_its_bytes_or_length_is_refused(stored):
    window = Pileup([b"\0\5\0\4\1\x1c"], lambda _, start, end: np.zeros(end - start, np.uint8)).window(0, 0, 20)
    arguments = ffi.new("ms_read_cursor *"), ffi.new("uint64_t[]", lib.MS_RECENT_MOLECULES)
    reads = Buffer(stored)
    assert lib.ms_bayes_pile(*arguments, reads.struct, window.struct) == lib.MS_BAD_ARGUMENT


def test_rows_match_their_structs():
    for struct in ("ms_bayes_scored", "ms_bayes_place", "ms_bismark_hit", "ms_sim_segment"):
        dtype = struct_dtype(struct)
        assert dtype.itemsize == ffi.sizeof(struct)
        assert {name: dtype.fields[name][1] for name in dtype.names} == {
            name: field.offset for name, field in ffi.typeof(struct).fields
        }


def test_a_place_is_scored_by_the_mixture_of_its_types(on_both_paths):
    generator, places, scored = np.random.default_rng(1), np.zeros(200, PLACE), np.zeros(200, SCORED_PLACE)
    places["log_likelihoods"] = logs = -generator.exponential(30, (200, 10))
    places["types"] = types = generator.dirichlet(np.full(8, 0.3), 200)
    for name in ("fixed", "blind", "depth", "bases", "mismatches", "fragment"):
        places[name] = generator.integers(100, size=200)
    places["bin"], places["share"], places["missing"] = np.arange(200) % 4, 0.5, np.arange(200) % 5 == 0
    around = np.zeros(4, AROUND)
    around["starts"], around["repeat_starts"], around["is_anchored"] = [7, 1e6] * 2, [0, 20, 60, 1e6], [1, 0] * 2
    around["is_masked"][2], is_masked = 1, places["bin"] == 2
    bins = ffi.from_buffer("ms_bayes_around[]", around)
    weights, (mixedness, partialness) = generator.dirichlet(np.ones(10), 8), generator.random((2, 8))
    mixture = ffi.new("ms_bayes_mixture *", (weights.T.tolist(), mixedness.tolist(), partialness.tolist(), 2, -0.01))
    rows = ffi.from_buffer("ms_bayes_place[]", places), 200, ffi.from_buffer("ms_bayes_scored[]", scored)
    assert lib.ms_bayes_weigh(mixture, bins, 3, *rows) == lib.MS_BAD_ARGUMENT
    portable, best = on_both_paths(lambda: (lib.ms_bayes_weigh(mixture, bins, 4, *rows), scored.tobytes()))
    assert portable == best and best[0] == lib.MS_OK

    likelihoods = (types @ weights * np.exp(logs)).sum(axis=1)
    likelihoods[1::2] = (likelihoods + np.exp(logs[:, 1]))[1::2] / 2  # at the bin that is not anchored
    expected = {
        "score": places["fixed"] + np.log(likelihoods),
        "blind": places["blind"],
        "patterns": logs[:, 2:] - np.log(likelihoods)[:, None],
        "support": np.log(likelihoods) - logs[:, 1],
        "diverged": 2.0 * places["mismatches"] - 0.01 * places["bases"],
        "depth": np.where(is_masked, 0, places["depth"]),
        "starts": np.tile([6.5, 60_000], 100),
        "mixedness": np.where(is_masked, 255, np.round(100 * types @ mixedness)),
        "partialness": np.round(100 * types @ partialness),
        "read": places["fragment"],
        "repeat_starts": np.tile([1, round(24 * np.log(20)), round(24 * np.log(60)), 255], 50)
        * (1 - places["missing"]),
    }
    assert SCORED_PLACE.names == tuple(expected) == struct_dtype("ms_bayes_scored").names
    for name, values in expected.items():
        assert scored[name].astype(float) == pytest.approx(values, rel=5e-4, abs=1e-4), name


def test_fragment_lengths_are_smoothed_and_none_is_ruled_out():
    histogram = np.zeros(400, np.int64)
    histogram[200] = 5000
    smoothed = [5000 * max(20 - abs(length - 200), 0) / 400 for length in range(400)]
    at_any_length = (50 + 0.02 * 5000) / 1000
    expected = np.log((np.array(smoothed) + at_any_length) / at_any_length)
    assert length_scores(histogram)[:400] == pytest.approx(expected)
