"""The score of BAM-ABS (Tran et al. 2016). docs/methods/rescue-model.md gives the method."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib, pointer
from methstream.rescue.options import RescueOptions
from methstream.rescue.scorer import Scores, ScoringInput, candidate_batches, in_serial_order
from methstream.runtime.buffers import Buffer


def score(inputs: ScoringInput, options: RescueOptions) -> Scores:
    return in_serial_order(_by_position(inputs, options), inputs)


def _by_position(
    inputs: ScoringInput, options: RescueOptions
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float32]]]:
    trust = 1 - 10 ** (-np.arange(64) / 10)
    scorer = ffi.new("ms_abs_scorer *", {"priors": _priors(options).tolist(), "trust": trust.tolist()})
    reads, read_blocks = Buffer(), inputs.unique_reads()
    for batch in candidate_batches(inputs.candidates, inputs.runtime.chunk_sites):
        bases = inputs.fetch(batch.contig, batch.start, batch.end)
        extent = ffi.new("ms_extent *", (batch.contig, batch.start, batch.end))
        scores = np.empty(len(batch.serials), np.float32)
        candidates, out = Buffer(batch.data), Buffer(scores.data)
        while candidates:
            evidence = reads.struct if reads.refill(read_blocks) else ffi.NULL
            check(lib.ms_abs_score(scorer, evidence, candidates.struct, pointer(bases), extent, out.struct))
        yield batch.serials, scores


def _priors(options: RescueOptions) -> NDArray[np.float64]:
    """P(read base | reference base) on the converted strand, before another base than G and before G."""
    priors = np.full((2, 5, 4), 0.25)
    if options.prior:
        mutation = np.full((4, 4), options.snp_rate / 4)
        for base in range(4):
            mutation[base, base], mutation[base, base ^ 2] = 1 - options.snp_rate, options.snp_rate / 2
        for table, level in zip(priors, (options.ch_level, options.cg_level), strict=True):
            table[:4] = mutation
            table[:4, lib.MS_C] *= level
            table[:4, lib.MS_T] += mutation[:, lib.MS_C] * (1 - level)
    return priors
