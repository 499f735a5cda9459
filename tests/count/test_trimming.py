"""The trimming that the M-bias suggests."""

import json
import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from methstream import api
from methstream.cli.cgcount import main
from methstream.core import ffi
from methstream.count.trimming import calls_by_end
from methstream.io.figures import styled_figure
from methstream.tables.mbias import draw_mbias, mbias_as_json, mbias_from_json
from methstream.tables.sample_styles import SampleStyles
from tests.count.oracle import expected_mbias
from tests.count.reads import BOTTOM, TOP, Read, paired, random_genome, random_reads, write_inputs

LEVELS = np.array([0.5, 0.15, 0.003])


def tally_of(calls, change=None, seed=0):
    """Reads of 100 bases with about `calls` calls in each context at each position. `change` edits their levels."""
    rng, tally = np.random.default_rng(seed), api.CountTally(mbias=True)
    levels = np.broadcast_to(LEVELS[:, None], (2, 2, 3, 50)).copy()
    totals = rng.poisson(calls, levels.shape)
    if change:
        change(levels, totals)
    methylated = rng.binomial(totals, levels)
    cells = np.frombuffer(ffi.buffer(tally.counts.mbias_by_end), np.int64).reshape(2, 2, 3, -1, 2)
    cells[..., :50, :] = np.stack([methylated, totals - methylated], axis=-1)
    return tally


def test_calls_are_counted_from_the_nearer_end(count):
    genome = random_genome(random.Random(0), {"chr1": 600})
    reads = random_reads(random.Random(1), genome, 40)
    expected = Counter()
    for read in reads:
        last = sum(length for length, kind in read.operations if kind in "MIS=XH") - 1
        for (number, context, cycle, shown), calls in expected_mbias(genome, [read]).items():
            expected[number, int(cycle > last - cycle), context, min(cycle, last - cycle), shown] += calls
    calls = calls_by_end(count(genome, reads).tally)
    assert {tuple(index): calls[*index] for index in np.argwhere(calls).tolist()} == expected


@pytest.mark.parametrize("calls", [0, 0.1, 3, 100, 10_000, 10**8])
def test_no_suggestion_without_bias_at_any_depth(calls):
    assert not any(api.suggest_trimming(tally_of(calls, seed=seed)) for seed in range(20))


def test_no_suggestion_for_what_is_sure_but_harmless():
    def ripple(levels, _):
        levels[..., :5] *= 1.05

    assert not api.suggest_trimming(tally_of(10**8, ripple))


def test_no_suggestion_where_all_positions_differ_as_in_amplicons():
    def scatter(levels, _):
        levels[:, :, 0] = np.random.default_rng(1).uniform(0.2, 0.8, (2, 2, 50))

    assert not api.suggest_trimming(tally_of(10**5, scatter))


def test_the_restriction_site_of_rrbs_stays_and_its_fill_in_goes():
    def rrbs(levels, totals):
        totals[:, 0, 0, 0] *= 15
        levels[:, 0, 0, 0] = 0.7, 0.01

    assert api.suggest_trimming(tally_of(10**4, rrbs)) == {"trim_r2_5prime": 1}


def test_a_rise_in_chh_alone_is_found_and_a_lone_bad_cycle_further_in_is_left():
    def rise(levels, _):
        levels[1, 1, 2, :12] = 0.03
        levels[0, 0, 0, [2, 25]] = 0.3

    assert api.suggest_trimming(tally_of(10**5, rise)) == {"trim_r1_5prime": 3, "trim_r2_3prime": 12}


def test_a_suggestion_includes_the_trimming_that_was_given():
    def partly_trimmed(levels, totals):
        totals[0, 1, :, :3] = totals[1, 0, :, :10] = 0
        levels[1, 0, 0, 10:12] = 0.1

    options = api.CountOptions(trim_r1_3prime=3, trim_r2_5prime=10)
    assert api.suggest_trimming(tally_of(10**4, partly_trimmed), options) == {"trim_r1_3prime": 3, "trim_r2_5prime": 12}


def test_mates_that_cannot_be_told_apart_are_trimmed_alike():
    def fill_in(levels, _):
        levels[1, 0, 0, :2] = 0.1

    tally = tally_of(10**4, fill_in)
    tally.counts.unknown_mates = 1
    assert api.suggest_trimming(tally) == {"trim_r1_5prime": 2, "trim_r2_5prime": 2}


def biased_pairs(genome, rng):
    """Of 30 to 70 bases. CG is methylated but in the first 3 bases of read 2; CH only in the last 4 of read 1."""
    for number in range(500):
        first = Read("", rng.randrange(1, 2700), fragment=f"f{number}", strand=rng.choice((TOP, BOTTOM)))
        for read in paired(first, Read("", first.start + 100)):
            length, bases = rng.randint(30, 70), []
            cytosine, converted = "CT" if read.strand == TOP else "GA"
            for index, base in enumerate(genome[read.start : read.start + length]):
                cycle, pair = length - 1 - index if read.leftward else index, read.start + index - (cytosine == "G")
                is_cg = genome[pair : pair + 2] == "CG"
                stays = (read.number == 1 or cycle >= 3) if is_cg else (read.number == 1 and cycle >= length - 4)
                bases.append(converted if base == cytosine and not stays else base)
            yield replace(read, bases="".join(bases))


def test_the_pasted_options_remove_the_bias_of_reads_of_mixed_length(tmp_path, capfd):
    rng = random.Random(1)
    genome = "".join(rng.choices("ACGT", k=3000))
    fasta, bam = write_inputs(tmp_path, {"chr1": genome}, list(biased_pairs(genome, rng)))
    report, plot, counts = tmp_path / "report.json", tmp_path / "plot.svg", tmp_path / "counts.CX"
    command = list(map(str, [bam, "-T", fasta, "-o", counts, "--report", report, "--keep-unconverted"]))
    words = "--trim-r1-3prime 4 --trim-r2-5prime 3"
    assert main([*command, "--mbias-plot", str(plot)]) == 0
    assert words in capfd.readouterr().err and words in plot.read_text()
    assert json.loads(report.read_text())["data"]["reads"]["suggested_trimming"] == words
    assert api.summarize(api.read_table(counts))["CHH"].level > 0.02

    assert main([*command, "--mbias", str(tmp_path / "mbias.tsv"), *words.split()]) == 0
    assert "no trimming is suggested" in capfd.readouterr().err
    totals = api.summarize(api.read_table(counts))
    assert (totals["CG"].level, totals["CHH"].level) == (1, 0)


def test_real_reads_are_flat_once_trimmed(shared, count_files):
    inputs = shared / "paired-reads/reference.fa", shared / "paired-reads/bwameth.bam"
    options = api.CountOptions(min_depth=1000, keep_unconverted=True)  # their adapters bias the 3' ends
    before = count_files(*inputs, options).tally
    after = count_files(*inputs, replace(options, **api.suggest_trimming(before))).tally

    def levels(tally, context):
        calls = tally.mbias[1, context]
        calls = calls[calls.sum(axis=1) > 200]
        return calls[:, 0] / calls.sum(axis=1)

    assert levels(before, 0).min() < 0.05 and levels(before, 2).max() > 0.04
    assert levels(after, 0).min() > 0.5 and levels(after, 2).max() < 0.01


def test_each_context_has_its_own_scale():
    def rise(levels, _):
        levels[1, 1, 2, :12] = 0.03

    calls = calls_by_end(tally_of(10**5, rise))
    saved = mbias_from_json(json.loads(json.dumps(mbias_as_json(calls))))
    assert (saved == calls[..., :50, :]).all()
    with styled_figure() as figure:
        draw_mbias(figure, [saved], SampleStyles(["leaf"]))
    tops = [axes.get_ylim()[1] for axes in figure.axes[3:12:4]]
    assert tops == pytest.approx([0.55, 0.165, 0.033], rel=0.1)
