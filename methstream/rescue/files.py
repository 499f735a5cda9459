"""Rescue from one file to another, for the command and the API alike."""

import os
from collections.abc import Generator, Sequence
from contextlib import closing

from methstream.core import Bytes
from methstream.io.alignments import index_bam, open_alignments
from methstream.io.output import DEFAULT_LEVEL, write_output
from methstream.io.reference import Reference
from methstream.rescue.header import with_program
from methstream.rescue.options import RescueOptions
from methstream.rescue.pipeline import rescue_reads
from methstream.rescue.tally import RescueTally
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
    def pieces() -> Generator[Bytes, None, None]:
        with Reference(fasta, runtime) as reference, open_alignments(source, reference, runtime) as alignments:
            if command_line:
                alignments.header = with_program(alignments.header, command_line)
            yield from alignments.header.pieces()
            yield from rescue_reads(alignments, reference, options, runtime, tally)

    level = 0 if uncompressed else DEFAULT_LEVEL
    with closing(pieces()) as bam:
        write_output(output, bam, runtime, bgzf_level=level, indexer=index_bam if write_index else None)
    return tally
