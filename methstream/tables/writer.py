"""Write chunks of sites as a table or a track."""

import math
import mmap
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from methstream.contexts import CLASS_NAMES, NO_STRAND, PLUS
from methstream.core import Bytes, check, ffi, lib, pointer
from methstream.errors import DataError, UsageError
from methstream.io.output import COMPRESSION_SUFFIXES, write_output
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.tables.binning import is_binned
from methstream.tables.formats import MULTIREAD_FIELDS, OUTPUT_FORMATS, OutputFormat
from methstream.tables.tabix import TabixIndexer

# Large enough that a call into C costs little beside its rows. Only what text reaches becomes resident.
_BUFFER_BYTES = 9 << 20


def write_table(
    path: str | os.PathLike[str],
    chunks: Iterable[Sites],
    name: str,
    runtime: Runtime,
    *,
    write_index: bool = False,
    with_header: bool = True,
) -> None:
    """Open `path`, then draw on `chunks` and write them in the format `name`. The caller picks a track's context."""
    if name not in OUTPUT_FORMATS:
        raise UsageError(f"no output format is named {name}; choose from {', '.join(OUTPUT_FORMATS)}")
    output = OUTPUT_FORMATS[name]
    if output.holds == "track":
        chunks = map(Sites.without_off_target_levels, chunks)
    if output.binary:
        from methstream.tables.bigwig import write_bigwig

        if write_index:
            raise UsageError("a bigWig holds its own index; leave out --write-index")
        if os.fspath(path).endswith(COMPRESSION_SUFFIXES):
            raise UsageError(f"{path}: a bigWig has its own compression; end the name in .bw")
        write_bigwig(path, chunks, runtime)
        return
    header = (output.header.replace(" ", "\t") + "\n").encode() if output.header and with_header else b""
    indexer = TabixIndexer(output)
    lines = _formatted(indexer.watching(chunks) if write_index else chunks, name, runtime)
    text = ending_mid_row(filter(len, lines), header)
    write_output(path, text, runtime, indexer=indexer if write_index else None, index_suffix=indexer.suffix)


def _formatted(chunks: Iterable[Sites], name: str, runtime: Runtime) -> Iterator[Bytes]:
    """Whole lines, each piece valid until the next is asked for."""
    output = OUTPUT_FORMATS[name]
    plain, extended = _as_struct(output), _as_struct(output._replace(columns=f"{output.columns} {MULTIREAD_FIELDS}"))
    spare: list[mmap.mmap] = []

    def struct_for(sites: Sites) -> Any:
        return extended if sites.multireads and output.keeps_multireads else plain

    def jobs() -> Iterator[tuple[Sites, mmap.mmap]]:
        for given in filter(len, chunks):
            chunk = _fitted_to_format(given, name)
            longest = max(map(len, _run_names(chunk)))
            row_bytes = struct_for(chunk).columns * (lib.MS_TABLE_FIELD_BYTES + longest)
            pieces = math.ceil(len(chunk) / max(_BUFFER_BYTES // row_bytes, 1))
            rows = math.ceil(len(chunk) / pieces)
            for start in range(0, len(chunk), rows):
                if not spare or len(spare[-1]) < row_bytes:
                    # Not np.empty, which asks for huge pages and so makes the whole buffer resident.
                    spare.append(mmap.mmap(-1, max(_BUFFER_BYTES, row_bytes), mmap.MAP_PRIVATE))
                yield chunk[start : start + rows], spare.pop()

    def format_rows(job: tuple[Sites, mmap.mmap]) -> tuple[mmap.mmap, int]:
        sites, buffer = job
        names = _run_names(sites)
        text, ends = pointer(b"".join(names)), list(accumulate(map(len, names)))
        row_ends = sites.ends() if output.holds == "track" else sites.position
        rows = sites.as_struct(), pointer(row_ends)
        out = ffi.from_buffer("uint8_t[]", buffer)
        return buffer, check(lib.ms_format_rows(*rows, struct_for(sites), text, ends, len(names), out, len(out)))

    for buffer, size in runtime.map(format_rows, jobs()):
        yield memoryview(buffer)[:size]
        spare.append(buffer)


def _fitted_to_format(sites: Sites, name: str) -> Sites:
    """With the strands that the format gives to merged rows; or an error, if the sites cannot fill it."""
    output = OUTPUT_FORMATS[name]
    if output.holds == "methylome" and sites.calls is None:
        raise UsageError(f"the {name} format needs calls, and these sites have only counts")
    if not sites.info.contexts_known and {"context", "bases"} & set(output.columns.split()):
        raise DataError(f"the {name} format needs contexts, which the input does not give; give its reference with -T")
    if is_binned(sites.info):
        if not output.holds_bins:
            raise DataError(f"these rows are bins, which the {name} format would turn into cytosines; give -O cx")
        return sites
    if sites.strand.max() < NO_STRAND:
        return sites
    if output.merged_on_plus:
        is_merged = np.isin(sites.context_class, [CLASS_NAMES.index(context) for context in sites.info.merged])
        sites = replace(sites, strand=np.where(is_merged & (sites.strand == NO_STRAND), np.uint8(PLUS), sites.strand))
    if output.needs_strands and NO_STRAND in sites.strand:
        raise DataError(f"the {name} format needs strands, which the input does not give; give its reference with -T")
    return sites


def _as_struct(output: OutputFormat) -> Any:
    fields = output.columns.split(" ")
    constants = [f"{field[1:]}\t".encode() if field.startswith("=") else b"" for field in fields]
    values = {
        "fields": [getattr(lib, f"MS_FIELD_{name.upper()}", lib.MS_FIELD_SKIP) for name in fields],
        "columns": len(fields),
        "zero_based": output.zero_based,
        "keeps_uncovered": output.keeps_uncovered,
        "is_track": output.holds == "track",
        "strands": output.strands.encode(),
        "constants": [(text, len(text)) for text in constants],
    }
    return ffi.new("ms_table_output *", values)


def _run_names(sites: Sites) -> list[bytes]:
    single = sites.contig[0] == sites.contig[-1]
    indexes = sites.contig[:1] if single else sites.contig[sites.contig_runs()[:-1]]
    return [os.fsencode(sites.contigs.names[index]) for index in indexes.tolist()]


def ending_mid_row(pieces: Iterable[Bytes], header: bytes = b"") -> Iterator[Bytes]:
    """The same text, cut so that only the last piece ends a row. The header waits for the first piece.

    A table has no end marker. If we fail or are stopped, the next filter then meets a cut row and fails too,
    where a whole row would let it take part of a genome for all of it.
    """
    held = header
    for piece in pieces:
        tail = bytes(piece[-4096:])
        cut = len(piece) - len(tail) + tail.rfind(b"\n", 0, -1) + 2
        yield held + piece[:1]
        yield piece[1:cut]
        held = bytes(piece[cut:])
    yield held
