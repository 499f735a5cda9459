"""A table from its bytes to chunks of sites."""

import math
import os
from collections.abc import Iterable, Iterator

from methstream.contexts import NO_CLASS
from methstream.errors import DataError, UsageError
from methstream.io.reference import Reference
from methstream.io.source import open_source
from methstream.runtime import Runtime
from methstream.sites import Contigs, Sites
from methstream.tables.completion import completed
from methstream.tables.coordinates import choose_layout
from methstream.tables.detection import detect_layouts
from methstream.tables.formats import INPUT_FORMATS
from methstream.tables.reference_check import checked_against_reference
from methstream.tables.rows import RowStream
from methstream.tables.scope import find_scope
from methstream.tables.stream_info import describe_stream, gives_context, has_bins
from methstream.tables.tally import TableTally
from methstream.tables.text import preceded, split_head


def read_table(
    path: str | os.PathLike[str],
    runtime: Runtime,
    *,
    reference: Reference | None = None,
    input_format: str | None = None,
    complete: bool = False,
    tally: TableTally | None = None,
) -> Iterator[Sites]:
    """Yield the sites of a count table or a methylome, from a path or, for "-", from stdin.

    With a reference, rows are checked against it and take from it what they lack. `complete` then adds the cytosines
    that have no row; without a reference it does nothing. Rows of unknown context are skipped and counted.
    """
    if input_format not in (None, *INPUT_FORMATS):
        raise UsageError(f"no input format is named {input_format}; choose from {', '.join(INPUT_FORMATS)}")
    tally = tally or TableTally()
    with open_source(path, runtime) as source:
        label = source.label
        head, blocks = split_head(source.blocks(runtime), label)
        start, candidates = detect_layouts(head, input_format, label)
        first_rows = choose_layout(candidates, reference, runtime, label)
        layout, table_gives_context = first_rows.layout, gives_context(first_rows)
        tally.layout = layout.name
        contigs = reference.contigs.copy() if reference else Contigs()
        if has_bins(first_rows.sites):
            reference = None  # its rows are not cytosines
        info = describe_stream(os.fspath(path), first_rows, has_reference=bool(reference))
        rows = RowStream(first_rows, contigs, info, head.first_line - 1 + start, label)
        if not table_gives_context and not reference:
            # The user may as well hear of the faults in the head first.
            list(rows.read([first_rows.text], runtime))
            raise DataError(f"{label}: this {layout.name} table gives no contexts; give its reference with -T")
        chunks = rows.read(preceded(first_rows.text, blocks), runtime)
        del head, candidates, first_rows  # hundreds of tables may be open at once
        if reference:
            chunks = checked_against_reference(chunks, layout, reference, runtime, tally, label)
        chunks = _of_known_context(chunks, rows, tally, label)
        if reference and complete:
            scope, chunks = find_scope(chunks, runtime, table_gives_context=table_gives_context, merged=layout.merged)
            tally.added_contexts = scope.describe()
            chunks = completed(chunks, scope, reference, runtime, tally)
        for chunk in chunks:
            yield from _even_pieces(chunk, runtime.chunk_sites)


def _of_known_context(chunks: Iterable[Sites], rows: RowStream, tally: TableTally, label: str) -> Iterator[Sites]:
    found = False
    for chunk in chunks:
        known = chunk
        # Most tables have no such row. The reference takes a context away only from a merged CHG.
        if (rows.unknown or rows.parser.layout.merged) and not (is_known := chunk.context_class != NO_CLASS).all():
            known = chunk[is_known]
        tally.rows += len(chunk)
        tally.unknown_context += len(chunk) - len(known)
        if len(known):
            found = True
            yield known
    tally.other_rows += rows.ignored
    if not found:
        raise DataError(f"{label}: it holds no cytosine of known context; is it a table of 5-methylcytosine?")


def _even_pieces(chunk: Sites, most: int) -> Iterator[Sites]:
    size = math.ceil(len(chunk) / math.ceil(len(chunk) / most))
    return (chunk[start : start + size] for start in range(0, len(chunk), size))
