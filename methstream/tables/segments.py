"""Runs of sites with one status or one region type, as BED."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.io.output import write_output
from methstream.runtime import Runtime
from methstream.sites import Contigs, Sites
from methstream.tables.formats import OutputFormat
from methstream.tables.results import Column, Words, contig_words, format_rows
from methstream.tables.tabix import TabixIndexer
from methstream.tables.writer import ending_mid_row

Runs = dict[str, NDArray[Any]]
Labelled = tuple[Sites, Sequence[str], NDArray[Any]]  # called sites, the names of their labels, and each one's label
_SUMS = ("sites", "methylated", "total", "level")
_BED = OutputFormat("contig position end", zero_based=True)


def write_segments(
    path: str | os.PathLike[str], blocks: Iterable[Labelled], name: str, runtime: Runtime, *, write_index: bool
) -> None:
    """`name` is one of SEGMENT_FORMATS."""
    indexer = TabixIndexer(_BED)
    watched = ((indexer.watch(sites), names, labels) for sites, names, labels in blocks if len(sites))
    text = ending_mid_row(_segment_lines(watched, with_counts=name == "segment-counts"))
    write_output(path, text, runtime, indexer=indexer if write_index else None, index_suffix=indexer.suffix)


def _segment_lines(blocks: Iterable[Labelled], with_counts: bool) -> Iterator[bytes]:
    held: Runs = {}
    for sites, names, labels in blocks:
        runs = _merged(held, _single_runs(sites.without_off_target_levels(), labels))
        yield from _lines({name: column[:-1] for name, column in runs.items()}, names, sites.contigs, with_counts)
        held = {name: column[-1:] for name, column in runs.items()}
    if held:
        yield from _lines(held, names, sites.contigs, with_counts)


def _single_runs(sites: Sites, labels: NDArray[Any]) -> Runs:
    assert sites.calls
    reads = {"methylated": sites.methylated.astype(np.int64), "total": sites.total.astype(np.int64)}
    sums = {"sites": np.ones(len(sites), np.int64), **reads, "level": sites.calls.level.astype(np.float64)}
    return {"contig": sites.contig, "start": sites.position - 1, "end": sites.ends(), "label": labels, **sums}


def _merged(held: Runs, runs: Runs) -> Runs:
    runs = {name: np.concatenate([held.get(name, column[:0]), column]) for name, column in runs.items()}
    firsts = np.flatnonzero(np.append(True, (np.diff(runs["contig"]) != 0) | (np.diff(runs["label"]) != 0)))
    merged = {name: runs[name][firsts] for name in ("contig", "start", "label")}
    merged["end"] = np.maximum.reduceat(runs["end"], firsts)
    return merged | {name: np.add.reduceat(runs[name], firsts) for name in _SUMS}


def _lines(runs: Runs, names: Sequence[str], contigs: Contigs, with_counts: bool) -> Iterator[bytes]:
    level = runs["level"] / runs["sites"]
    score = np.rint(1000 * np.nan_to_num(level)).astype(np.int64)
    name, strand = Words(names, runs["label"]), Words(["."], np.zeros(len(level), np.int64))
    columns: list[Column] = [contig_words(contigs, runs["contig"]), runs["start"], runs["end"], name, score, strand]
    if with_counts:  # no longer BED, whose next columns say how to draw a feature
        columns += [runs["sites"], runs["methylated"], runs["total"], level]
    return format_rows(columns)
