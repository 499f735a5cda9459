"""A table from its bytes to chunks of sites."""

import math
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

from methstream.contexts import NO_CLASS, NO_STRAND
from methstream.core import lib
from methstream.errors import DataError, UsageError
from methstream.io.lines import whole_lines
from methstream.io.reference import Reference
from methstream.io.source import open_source
from methstream.runtime import Runtime
from methstream.sites import CLASS_OF_CONTEXT, Contigs, Region, Sites, StreamInfo
from methstream.tables.completion import completed
from methstream.tables.detection import detect_layouts
from methstream.tables.faults import CUT_SHORT, describe_disorder, describe_fault, fixed_decimals, is_truncated
from methstream.tables.first_rows import check_rough_levels, choose_layout, describe_stream, gives_context, has_bins
from methstream.tables.formats import INPUT_FORMATS
from methstream.tables.parser import ParsedLines
from methstream.tables.pileup import one_row_a_site
from methstream.tables.reference_check import checked_against_reference
from methstream.tables.scope import with_scope
from methstream.tables.tabix import open_indexed
from methstream.tables.tally import TableTally
from methstream.tables.text import split_head

if TYPE_CHECKING:
    from methstream.tables.selection import Selection


def read_table(
    path: str | os.PathLike[str],
    runtime: Runtime,
    *,
    reference: Reference | None = None,
    input_format: str | None = None,
    complete: bool = False,
    needs_contexts: bool = True,
    tally: TableTally | None = None,
    region: str | None = None,
    control: Sequence[str] = (),
) -> Iterator[Sites]:
    """Yield the sites of a count table or a methylome, from a path or, for "-", from stdin.

    With a reference, rows are checked against it and take from it what they lack. `complete` then adds the cytosines
    that have no row; without a reference it does nothing. Rows of unknown context are skipped and counted.
    A table that gives no contexts and has no reference is refused if the caller `needs_contexts`. Otherwise all its
    rows are yielded, and `info.contexts_known` is false.
    A `region` leaves only its own sites and those of the `control` contigs; if there are none, one empty chunk.
    """
    if input_format not in (None, *INPUT_FORMATS):
        raise UsageError(f"no input format is named {input_format}; choose from {', '.join(INPUT_FORMATS)}")
    tally = tally or TableTally()
    with open_source(path, runtime) as source:
        label = source.label
        head, blocks = split_head(source.blocks(runtime), label)
        start, candidates = detect_layouts(head, input_format, label)
        first_rows = choose_layout(candidates, reference, runtime, label)
        check_rough_levels(first_rows, label)
        layout = first_rows.layout
        if layout.repeats_sites and gives_context(first_rows):
            layout = replace(layout, sites_from_reads=False)  # a pileup's motifs are found in the reference
        tally.layout = layout.name
        contigs = reference.contigs.copy() if reference else Contigs()
        genome = reference
        if has_bins(first_rows):
            reference = None  # its rows are not cytosines, so they are checked but neither filled in nor completed
        info = describe_stream(os.fspath(path), first_rows, has_reference=bool(reference))
        rows = _RowStream(first_rows, contigs, info, head.first_line - 1 + start, label)
        if needs_contexts and not info.contexts_known:
            # The user may as well hear of the faults in the head first.
            list(rows.read([first_rows.text], runtime))
            raise DataError(f"{label}: this {layout.name} table gives no contexts; give its reference with -T")
        # One thread parses faster than a filter writes, and passing blocks to another costs a quarter more.
        parsing = replace(runtime, threads=1) if source.is_plain_pipe else runtime
        chunks = rows.read(chain(iter([first_rows.text]), blocks), parsing)
        del head, candidates, first_rows  # hundreds of tables may be open; the iterator lets go of the text too
        selection = None
        if region is not None:
            from methstream.tables.selection import Selection

            selection = Selection(region, control, contigs, genome, label)
            chunks = filter(len, _selected(chunks, selection, os.fspath(path), rows, runtime, tally))
        if genome:
            chunks = checked_against_reference(chunks, layout, genome, runtime, tally, label)
        if layout.repeats_sites:
            chunks = one_row_a_site(chunks, tally)
        chunks = _counted(chunks, rows, tally, label)
        if info.contexts_known:
            chunks = with_scope(chunks, layout, reference, runtime, tally)
        if selection:
            chunks = selection.kept(chunks, tally)
        if reference and complete:
            chunks = completed(chunks, reference, runtime, tally)
        for chunk in chunks:
            if len(chunk) <= runtime.chunk_sites:
                yield chunk
                continue
            pieces = math.ceil(len(chunk) / runtime.chunk_sites)
            size = math.ceil(len(chunk) / pieces)
            yield from (chunk[first : first + size] for first in range(0, len(chunk), size))
        if not selection:  # or the count would hang on how much of the table was parsed
            tally.other_rows += rows.ignored


def read_completed(
    path: str | os.PathLike[str],
    fasta: str | os.PathLike[str] | None,
    input_format: str | None,
    runtime: Runtime,
    tally: TableTally,
    *,
    needs_contexts: bool = True,
    region: str | None = None,
    control: Sequence[str] = (),
) -> Generator[Sites, None, None]:
    """The sites of a table and, given a FASTA, the cytosines that it lacks."""
    with Reference(fasta, runtime) if fasta else nullcontext() as reference:
        yield from read_table(
            path,
            runtime,
            reference=reference,
            input_format=input_format,
            complete=True,
            needs_contexts=needs_contexts,
            tally=tally,
            region=region,
            control=control,
        )


def _selected(
    chunks: Iterator[Sites], selection: "Selection", path: str, rows: "_RowStream", runtime: Runtime, tally: TableTally
) -> Iterator[Sites]:
    indexed = open_indexed(path, rows.parser.layout, tally.warnings)
    if not indexed:
        yield from selection.scanned(chunks, runtime)
        return

    def fetch(span: Region) -> Iterator[Sites]:
        return rows.read_part(indexed.blocks(span), f"the rows that the index finds on {span.contig}", runtime)

    with closing(indexed):
        yield from selection.fetched(chunks, indexed.names, fetch)


class _RowStream:
    """Parses lines on the run's threads, and knows the line and the site that the table has reached."""

    def __init__(self, head: ParsedLines, contigs: Contigs, info: StreamInfo, title_lines: int, label: str) -> None:
        self.parser = head.parser
        self.unknown = 0  # rows so far that give no context
        self.ignored = 0  # lines so far for other bases or modifications
        self._contigs, self._info, self._title_lines, self._label = contigs, info, title_lines, label
        self._decimals = fixed_decimals(head)
        self._line, self._part = title_lines + 1, ""
        self._contig, self._position, self._context = -1, 0, 0
        self._strand, self._reads = NO_STRAND, (0, 0)
        self._seen = bytearray()  # for each contig, whether it has had rows

    def read(self, blocks: Iterable[bytes | bytearray], runtime: Runtime) -> Iterator[Sites]:
        for parsed in runtime.map(self.parser.parse, whole_lines(blocks, runtime.block_bytes, lib.MS_TABLE_MAX_LINE)):
            if not parsed.lines.endswith(b"\n") and is_truncated(parsed, self._decimals):
                raise self._error(0, CUT_SHORT)
            if len(parsed.sites):
                self._name_contigs(parsed)
            if parsed.fault == lib.MS_TABLE_UNSORTED:
                raise self._disorder(parsed, parsed.progress.lines, parsed.progress.position, self._position)
            if parsed.fault:
                raise self._error(parsed.progress.lines, describe_fault(parsed))
            self._line += parsed.progress.lines
            self.unknown += parsed.progress.unknown
            self.ignored += parsed.progress.ignored
            yield replace(parsed.sites, contigs=self._contigs, info=self._info)

    def read_part(self, blocks: Iterable[bytes], part: str, runtime: Runtime) -> Iterator[Sites]:
        """Lines from elsewhere in the table, which messages count from the first of them."""
        self._part, self._line, self._contig = f" of {part}", 1, -1
        self._seen.clear()
        return self.read(blocks, runtime)

    def _name_contigs(self, parsed: ParsedLines) -> None:
        """The parser checks the order within a run. This checks it between runs."""
        indexes = [self._contigs.add(name) for name in parsed.contig_names()]
        self._seen += bytes(len(self._contigs) - len(self._seen))
        for index, line in zip(indexes, parsed.runs[:, 1].tolist(), strict=True):
            continues, self._contig = index == self._contig, index
            if continues and not self._is_followed_by(parsed.sites):
                raise self._disorder(parsed, line, int(parsed.sites.position[0]), self._position)
            if not continues and self._seen[index]:
                raise self._disorder(parsed, line, 0, None)
            self._seen[index] = True
        parsed.set_contigs(indexes)
        self._position, self._context = int(parsed.sites.position[-1]), int(parsed.sites.context[-1])
        self._strand, self._reads = int(parsed.sites.strand[-1]), _reads_at(parsed.sites, -1)

    def _is_followed_by(self, sites: Sites) -> bool:
        layout = self.parser.layout
        if sites.position[0] != self._position:
            return bool(sites.position[0] > self._position)
        if layout.repeats_sites:
            return bool(sites.strand[0] != self._strand) or _reads_at(sites, 0) == self._reads
        is_bin = layout.may_hold_bins and sites.strand[0] == NO_STRAND
        return bool(is_bin and CLASS_OF_CONTEXT[sites.context[0]] > CLASS_OF_CONTEXT[self._context])

    def _disorder(self, parsed: ParsedLines, line: int, position: int, previous: int | None) -> DataError:
        contig = self._contigs.names[self._contig]
        return self._error(line, describe_disorder(parsed, self._title_lines, contig, position, previous))

    def _error(self, line: int, message: str) -> DataError:
        return DataError(f"{self._label}: line {self._line + line}{self._part}: {message}")


def _reads_at(sites: Sites, row: int) -> tuple[int, int]:
    return int(sites.methylated[row]), int(sites.total[row])


def _counted(chunks: Iterable[Sites], rows: _RowStream, tally: TableTally, label: str) -> Iterator[Sites]:
    """Less the rows of unknown context, where the others have one."""
    found = False
    for chunk in chunks:
        known = chunk
        # Most tables have no such row. The reference takes a context away only from a merged CHG.
        if (
            chunk.info.contexts_known
            and (rows.unknown or rows.parser.layout.merged)
            and NO_CLASS in chunk.context_class
        ):
            known = chunk[chunk.context_class != NO_CLASS]
        tally.rows += len(chunk)
        tally.unknown_context += len(chunk) - len(known)
        if len(known):
            found = True
            yield known
    if not found:
        raise DataError(f"{label}: it holds no cytosine of known context; is it a table of 5-methylcytosine?")
