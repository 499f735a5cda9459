"""The order of the passes.

A multiread's records lie far apart in a sorted stream, and the evidence for each place lies at that place. So the
multireads go round: by name to list their candidates, by position to be scored, by name again to choose, and by
position into the output. Everything that waits does so on disk.
"""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from methstream.aligners.table import aligner_of
from methstream.core import Bytes, lib
from methstream.io.alignments import Alignments
from methstream.io.reference import Reference
from methstream.rescue import bam_abs, bayes
from methstream.rescue.bismark import candidate_records
from methstream.rescue.options import RescueOptions
from methstream.rescue.placing import Placer
from methstream.rescue.scorer import Scores, ScoringInput
from methstream.rescue.stream import Stream
from methstream.rescue.tally import REASONS, RescueTally
from methstream.runtime import Runtime
from methstream.runtime.index_sorter import IndexSorter


def rescue_reads(
    alignments: Alignments,
    reference: Reference,
    options: RescueOptions,
    runtime: Runtime,
    tally: RescueTally | None = None,
) -> Iterator[memoryview]:
    """Yield the sorted output as batches of raw BAM records. All the input is read before the first."""
    aligner = aligner_of(alignments.header)
    stream = Stream(alignments, aligner, runtime)
    by_name = stream.read(_outside_records(alignments, reference, options, runtime))
    placer = Placer(alignments, aligner, stream, options, runtime)
    placer.list_candidates(by_name)
    by_name.close()

    count = placer.tally.candidates
    scores = IndexSorter(count, np.float32, runtime)
    inputs = ScoringInput(
        alignments.header,
        reference,
        alignments.reference_index,
        runtime,
        count,
        stream.fragment_lengths(),
        partial(stream.unique_reads, placer.anchors),
        placer.candidates,
    )
    with runtime.progress("scoring", count, " places") as advance:
        for serials, values in _score(inputs, options) if count else ():
            scores.add(serials, values)
            advance(len(serials))
    dropped, added = placer.place(scores)

    if tally is not None:
        tally.aligner, tally.candidates = aligner, count
        tally.reads = stream.scanner.reads + placer.tally.without_primary
        tally.unique_reads, tally.repeated_reads = stream.scanner.unique_reads, placer.tally.repeated_reads
        tally.placed, tally.moved = placer.tally.fates[lib.MS_PLACED], placer.tally.moved
        tally.left = {name: placer.tally.fates[code] for code, name, _ in REASONS}
    with runtime.progress("writing") as advance:
        for block in stream.spliced(dropped, added):
            advance(len(block))
            yield block.data
    stream.close()


def _outside_records(
    alignments: Alignments, reference: Reference, options: RescueOptions, runtime: Runtime
) -> Iterable[Bytes] | None:
    if not options.bismark_genome:
        return None
    return candidate_records(options.ambiguous, options.bismark_genome, options.library, alignments, reference, runtime)


def _score(inputs: ScoringInput, options: RescueOptions) -> Scores:
    return bayes.score(inputs) if options.method == "bayes" else bam_abs.score(inputs, options)
