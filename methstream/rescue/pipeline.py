"""The order of the passes.

A multiread's records lie far apart in a sorted stream, and the evidence for each place lies at that place. So the
multireads go round: by name to list their candidates, by position to be scored, by name again to choose, and by
position into the output. Everything that waits does so on disk, and the input is read again
for the records of the placed reads, and for the output.
"""

import math
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial

from methstream.aligners.limits import read_limits
from methstream.aligners.table import aligner_runs, governing_run, refuse_other_chemistry
from methstream.core import Bytes, lib
from methstream.io.alignments import Alignments, index_bam, open_alignments
from methstream.io.bgzf import Block
from methstream.io.output import DEFAULT_LEVEL, write_output
from methstream.io.reference import Reference
from methstream.rescue import bam_abs
from methstream.rescue.bayes import scoring
from methstream.rescue.header import with_program
from methstream.rescue.options import DEFAULT_MIN_POSTERIOR, RescueOptions
from methstream.rescue.placing import Placer
from methstream.rescue.scorer import ScoringInput, ScoringMethod
from methstream.rescue.stream import RecordStream
from methstream.rescue.tally import REASONS, RescueTally
from methstream.runtime import Runtime


def rescue_file(
    source: str | os.PathLike[str],
    fasta: str | os.PathLike[str],
    output: str | os.PathLike[str],
    options: RescueOptions,
    runtime: Runtime,
    *,
    command_line: Sequence[str] = (),
    uncompressed: bool = False,
    write_index: bool = False,
) -> RescueTally:
    """With a `command_line`, the header gains an @PG line."""
    tally = RescueTally()

    # A generator, so that the contig names and the header are freed before the index takes its memory.
    def pieces() -> Generator[Bytes | Block, None, None]:
        with Reference(fasta, runtime) as reference, open_alignments(source, reference, runtime) as alignments:
            if command_line:
                alignments.header = with_program(alignments.header, command_line)
            yield from alignments.header.pieces()
            yield from rescue_reads(alignments, reference, options, runtime, tally, keeps_blocks=not uncompressed)

    level = 0 if uncompressed else DEFAULT_LEVEL
    with closing(pieces()) as bam:
        write_output(output, bam, runtime, bgzf_level=level, indexer=index_bam if write_index else None)
    return tally


def rescue_reads(
    alignments: Alignments,
    reference: Reference,
    options: RescueOptions,
    runtime: Runtime,
    tally: RescueTally | None = None,
    *,
    method: ScoringMethod | None = None,
    realigned: Iterable[Bytes] | None = None,
    keeps_blocks: bool = False,
) -> Iterator[Bytes | Block]:
    """Yield the bytes of the sorted output's records. All the input is read before the first.

    `method` stands in for the one that the options name, and `realigned` for the records that --ambiguous gives.
    With `keeps_blocks`, the compressed blocks of a BAM file that nothing changes come as they are.
    """
    method = method or scoring_method(options)
    runs = aligner_runs(alignments.header.programs())
    refuse_other_chemistry(runs, alignments.label)
    if realigned is None and options.bismark_genome:
        from methstream.rescue.bismark.route import candidate_records

        realigned = candidate_records(
            options.ambiguous, options.bismark_genome, options.library, alignments, reference, runtime
        )
    stream = RecordStream(alignments, runs, runtime)
    by_name = stream.read(realigned, options.library, method)
    placer = Placer(alignments, read_limits(runs, alignments.header.read_groups()), stream, method, runtime)
    candidates = placer.list_candidates(by_name)

    count = placer.tally.scored
    inputs = ScoringInput(
        alignments.fetch,
        runtime,
        count,
        stream.scanner.unique_reads,
        stream.fragment_lengths,
        stream.has_records,
        candidates,
        placer.sample_spans,
        partial(stream.unique_reads, placer.anchors),
        partial(stream.differences.without, placer.anchors),
        method.min_posterior,
    )
    scores = method.score(inputs) if count else iter(())
    stream.differences.clear()
    dropped, added = placer.place(scores)

    if tally is not None:
        tally.aligner, tally.candidates = governing_run(runs).aligner, placer.tally.candidates
        tally.unaligned_reads = stream.scanner.unaligned_reads
        tally.lacks_unaligned = realigned is not None or any(run.omits_unaligned for run in runs)
        tally.reads = stream.scanner.reads + placer.tally.without_primary
        tally.doubted, tally.repeated_reads = placer.tally.doubted, placer.tally.repeated_reads
        tally.unique_reads = stream.scanner.unique_reads - tally.doubted
        tally.placed, tally.moved = placer.tally.outcomes[lib.MS_PLACED], placer.tally.moved
        tally.left = {name: placer.tally.outcomes[code] for code, name, _ in REASONS}
    with runtime.progress("writing") as advance:
        for piece in stream.spliced(dropped, added, keeps_blocks=keeps_blocks):
            advance(len(piece.content if isinstance(piece, Block) else piece))
            yield piece
    stream.close()


def scoring_method(options: RescueOptions) -> ScoringMethod:
    methods = {
        "bayes": ScoringMethod(
            scoring.score,
            DEFAULT_MIN_POSTERIOR,
            skips_hopeless=True,
            gives_posteriors=True,
            needs_differences=True,
            bins_qualities=True,
            checks_near_ties=options.check_near_ties,
        ),
        "bam-abs": ScoringMethod(partial(bam_abs.score, options=options), 0, options.cutoff * math.log(10)),
    }
    method = methods[options.method]
    return method if options.min_posterior is None else method._replace(min_posterior=options.min_posterior)
