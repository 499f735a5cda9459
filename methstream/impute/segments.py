"""Runs of sites with one status or one region type, as BED."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.hmm.chains import of_classes
from methstream.impute.imputation import called_blocks
from methstream.impute.options import ImputeOptions
from methstream.impute.outcome import Outcome
from methstream.runtime import Runtime
from methstream.sites import Contigs, Sites
from methstream.tables.results import Words, contig_words, format_rows

Runs = dict[str, NDArray[Any]]
_SUMS = ("sites", "methylated", "total", "level")


def segments(
    chunks: Iterable[Sites],
    options: ImputeOptions,
    runtime: Runtime,
    outcome: Outcome,
    label: str,
    *,
    by: str | None,
    classes: Sequence[int],
) -> Generator[bytes, None, None]:
    """Lines of BED for the sites of these classes. `by` is "status", "region" or None for the method's own."""
    held: Runs = {}
    with closing(called_blocks(chunks, options, runtime, outcome, label, by)) as blocks:
        for sites, names, labels in blocks:
            kept = of_classes(sites, classes)
            if len(kept):
                runs = _merged(held, _single_runs(sites[kept], labels[kept]))
                yield from _lines({name: column[:-1] for name, column in runs.items()}, names, sites.contigs)
                held = {name: column[-1:] for name, column in runs.items()}
    if held:
        yield from _lines(held, names, sites.contigs)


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


def _lines(runs: Runs, names: Sequence[str], contigs: Contigs) -> Iterator[bytes]:
    level = runs["level"] / runs["sites"]
    score = np.rint(1000 * np.nan_to_num(level)).astype(np.int64)
    name, strand = Words(names, runs["label"]), Words(["."], np.zeros(len(level), np.int64))
    place = contig_words(contigs, runs["contig"]), runs["start"], runs["end"]
    return format_rows([*place, name, score, strand, runs["sites"], runs["methylated"], runs["total"], level])
