"""Keep the sites that are far from any read, or unsure, out of a track."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES
from methstream.errors import DataError
from methstream.sites import Sites
from methstream.summary import Summary
from methstream.tables.track_options import TrackOptions


class TrackFilter:
    """Takes the level from such sites, since a track has only those with one. It counts the sites of `contexts`."""

    def __init__(self, options: TrackOptions, contexts: Collection[str], label: str) -> None:
        self._options, self._label = options, label
        self._classes = [code for code, name in enumerate(CLASS_NAMES) if name in contexts]
        self._sites = self._far = self._unsure = 0

    def __call__(self, chunks: Iterable[Sites]) -> Iterator[Sites]:
        """Give it all the contexts: a read at any cytosine informs its neighbours."""
        if not self._options.leaves_out_sites:
            yield from chunks
        elif self._options.max_distance is None:
            yield from (self._masked(sites, np.zeros(len(sites), np.bool_)) for sites in chunks)
        else:
            yield from (self._masked(*marked) for marked in _with_far_marked(chunks, self._options.max_distance))

    def of_contexts(self, chunks: Iterable[Sites]) -> Iterator[Sites]:
        """The same, with only the sites of its contexts."""
        if len(self._classes) == len(CLASS_NAMES):
            return self(chunks)
        return (sites[np.flatnonzero(np.isin(sites.context_class, self._classes))] for sites in self(chunks))

    def summary(self) -> Summary:
        if not self._sites:
            return Summary()
        distance, posterior = self._options.max_distance, self._options.min_posterior
        reasons = [f"{self._far:,} over {distance:,} bases from a read"] if distance is not None else []
        reasons += [f"{self._unsure:,} with a posterior under {posterior:g}"] if posterior else []
        line = f"left {self._far + self._unsure:,} of {self._sites:,} sites out of the track: {' and '.join(reasons)}"
        return Summary([line], {"track_sites_far": self._far, "track_sites_unsure": self._unsure})

    def _masked(self, sites: Sites, is_far: NDArray[np.bool_]) -> Sites:
        calls, least = sites.calls, self._options.min_posterior
        if least and (not calls or np.any(np.isnan(calls.posterior_max) & ~np.isnan(calls.level))):
            raise DataError(
                f"{self._label}: --min-posterior needs posteriors, which only hmmimpute's HMM methods give; "
                "leave it out, or call the table with one of them"
            )
        if not calls:
            return sites  # a track of counts has only the sites with reads
        # As a table prints it, or rounding errors would decide which sites reach 1.
        is_unsure = (calls.posterior_max.astype(float).round(4) < least) & ~is_far
        in_track = np.isin(sites.context_class, self._classes) & ~np.isnan(calls.level) & ~sites.is_off_target
        self._sites += int(np.count_nonzero(in_track))
        self._far += int(np.count_nonzero(in_track & is_far))
        self._unsure += int(np.count_nonzero(in_track & is_unsure))
        level = np.where(is_far | is_unsure, np.float32("nan"), calls.level)
        return replace(sites, calls=replace(calls, level=level))


def _with_far_marked(chunks: Iterable[Sites], most: int) -> Iterator[tuple[Sites, NDArray[np.bool_]]]:
    """The same sites, and which of them lie over `most` bases from every site with reads on their contig."""
    held: list[Sites] = []  # the last sites so far, which a later read may yet reach
    held_far = np.empty(0, np.bool_)
    last_read = (-1, 0)  # the contig and position of the last site with reads that has been passed on
    for chunk in chunks:
        if not len(chunk):
            yield chunk, np.empty(0, np.bool_)
            continue
        sites = Sites.join([*held, chunk])
        covered = sites.total > 0
        contigs = np.concatenate([[last_read[0]], sites.contig[covered], [-1]])
        positions = np.concatenate([[last_read[1]], sites.position[covered], [0]])
        before, is_far = covered.cumsum(), np.ones(len(sites), np.bool_)
        for read in (before, before + 1):
            is_far &= (contigs[read] != sites.contig) | (np.abs(positions[read] - sites.position) > most)
        is_open = (sites.contig == sites.contig[-1]) & (sites.position >= sites.position[-1] - most)
        settled = int(is_open.argmax())
        if settled:
            last_read = contigs[before[settled - 1]], positions[before[settled - 1]]
            yield sites[:settled], is_far[:settled]
        held, held_far = [sites[settled:]], is_far[settled:]
    yield from ((sites, held_far) for sites in held)
