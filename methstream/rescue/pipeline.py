"""The order of the passes.

A multiread's records lie far apart in a sorted stream, and the evidence for each place lies at that place. So the
multireads go round: by name to list their candidates, by position to be scored, by name again to choose, and by
position into the output. Everything that waits does so on disk.
"""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from methstream.aligners.table import aligner_runs, governing_run, refuse_other_chemistry
from methstream.core import Bytes, lib
from methstream.io.alignments import Alignments
from methstream.io.reference import Reference
from methstream.rescue.bismark import candidate_records
from methstream.rescue.methods import ScoringMethod, scoring_method
from methstream.rescue.options import RescueOptions
from methstream.rescue.placing import Placer
from methstream.rescue.scorer import ScoringInput
from methstream.rescue.stream import StoredAlignments
from methstream.rescue.tally import REASONS, RescueTally
from methstream.runtime import Runtime
from methstream.runtime.index_sorter import IndexSorter


def rescue_reads(
    alignments: Alignments,
    reference: Reference,
    options: RescueOptions,
    runtime: Runtime,
    tally: RescueTally | None = None,
    *,
    method: ScoringMethod | None = None,
    realigned: Iterable[Bytes] | None = None,
) -> Iterator[memoryview]:
    """Yield the sorted output as batches of raw BAM records. All the input is read before the first.

    `method` stands in for the one that the options name, and `realigned` for the records that --ambiguous gives.
    """
    method = method or scoring_method(options)
    runs = aligner_runs(alignments.header)
    refuse_other_chemistry(runs, alignments.label)
    run = governing_run(runs)
    if realigned is None and options.bismark_genome:
        realigned = candidate_records(
            options.ambiguous, options.bismark_genome, options.library, alignments, reference, runtime
        )
    stream = StoredAlignments(alignments, runs, runtime)
    by_name = stream.read(realigned)
    placer = Placer(alignments, run, stream, method, runtime)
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
        for serials, values in method.score(inputs) if count else ():
            scores.add(serials, values)
            advance(len(serials))
    dropped, added = placer.place(scores)

    if tally is not None:
        tally.aligner, tally.candidates = run.aligner, count
        tally.reads = stream.scanner.reads + placer.tally.without_primary
        tally.unique_reads, tally.repeated_reads = stream.scanner.unique_reads, placer.tally.repeated_reads
        tally.placed, tally.moved = placer.tally.outcomes[lib.MS_PLACED], placer.tally.moved
        tally.left = {name: placer.tally.outcomes[code] for code, name, _ in REASONS}
    with runtime.progress("writing") as advance:
        for block in stream.spliced(dropped, added):
            advance(len(block))
            yield block.data
    stream.close()
