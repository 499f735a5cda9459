"""A table's bytes as blocks of whole lines."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from methstream.core import lib
from methstream.errors import DataError

# How much of a table is looked at to find its layout: some hundreds of rows, whatever the size of a block.
HEAD_BYTES = 1 << 14
_MAX_HEAD_BYTES = HEAD_BYTES + lib.MS_TABLE_MAX_LINE + 2
LONG_LINE = f"it is longer than the limit of {lib.MS_TABLE_MAX_LINE:,} bytes; is this a table, with a row on each line?"

_COUNT_FIRST = "count its cytosines with cgcount first"
_SAVE_AS_TEXT = "save the table as tab-separated UTF-8 text"
_OTHER_FILES = (
    (rb"BAM\x01", f"a BAM file; {_COUNT_FIRST}"),
    (rb"CRAM[\x01-\x04]", f"a CRAM file; {_COUNT_FIRST}"),
    (rb"@(HD|SQ|RG|PG)\t|[^\t\n]+\t\d+\t[^\t\n]+\t\d+\t\d+\t(\d+[MIDNSHP=X])+\t", f"a SAM file; {_COUNT_FIRST}"),
    (rb">", "a FASTA file; a reference goes after -T"),
    (rb"@.*\n[A-Za-z]+\r?\n\+", "a FASTQ file; align the reads and count them with cgcount first"),
    (rb"##fileformat=VCF|BCF\x02", "a VCF or BCF file; BISCUIT's becomes a table through `biscuit vcf2bed`"),
    (rb"##gff-version", "a GFF file; give a table with a row for each cytosine"),
    (rb"\x26\xfc\x8f\x88", "a bigWig, which holds no read counts; give the table that it was made from"),
    (rb"\{\s*\"", "a JSON file; give a table with a row for each cytosine"),
    (rb"RD[XA]\d\n|X\n\x00\x00\x00", "an R data file; write the table out with write.table"),
    (rb"PK\x03\x04|\xd0\xcf\x11\xe0", f"a spreadsheet or a zip archive; {_SAVE_AS_TEXT}"),
    (rb"\x1f\x8b", "compressed twice; decompress it once"),
    (rb"\xff\xfe|\xfe\xff|([^\x00]\x00){4}|(\x00[^\x00]){4}", f"UTF-16 or UTF-32 text; {_SAVE_AS_TEXT}"),
    (rb"[^\x00]{0,512}\x00", "a binary file; give a table of text"),
)
_COMMENTS = re.compile(rb"(?:[ \t\r]*(?:#[^\n]*)?\n)*")


class TableHead(NamedTuple):
    """The start of a table, after any comments that open it."""

    text: bytes  # whole lines, unless the table ends here without a line end
    first_line: int
    comments: list[bytes]  # the first and the last


def split_head(blocks: Iterable[bytes | bytearray], label: str) -> tuple[TableHead, Iterator[bytes | bytearray]]:
    """The head of a table, and the blocks that follow it."""
    blocks = iter(blocks)
    text = _extended_to_head(b"", blocks).removeprefix(codecs.BOM_UTF8)
    if not text:
        raise DataError(f"{label}: it is empty; did the step that wrote it fail?")
    for pattern, what in _OTHER_FILES:
        if re.match(pattern, text[:HEAD_BYTES]):
            raise DataError(f"{label}: not a table that can be read: it is {what}")
    if b"\r" in text[:HEAD_BYTES] and b"\n" not in text[:HEAD_BYTES]:
        text, blocks = text.replace(b"\r", b"\n"), (block.replace(b"\r", b"\n") for block in blocks)
    first_line = 1
    comments: list[bytes] = []
    while (opening := _COMMENTS.match(text, 0, HEAD_BYTES)) and opening.end():
        comments += filter(None, map(bytes.strip, opening[0].split(b"\n")))
        del comments[1:-1]
        first_line += opening[0].count(b"\n")
        text = _extended_to_head(text[opening.end() :], blocks)
    size = text.find(b"\n", HEAD_BYTES, _MAX_HEAD_BYTES) + 1 or len(text)
    if size >= _MAX_HEAD_BYTES:
        line = first_line + text.count(b"\n", 0, HEAD_BYTES)
        raise DataError(f"{label}: line {line}: {LONG_LINE}")
    # An iterator lets go of its list once it is used up, and chain alone would not.
    return TableHead(text[:size], first_line, comments), chain(iter([text[size:]]), blocks)


def _extended_to_head(text: bytes, blocks: Iterator[bytes | bytearray]) -> bytes:
    """With enough blocks added to finish the line that crosses HEAD_BYTES, even once a byte order mark is gone."""
    while len(text) < _MAX_HEAD_BYTES + 3 and text.find(b"\n", HEAD_BYTES + 3) < 0:
        if (block := next(blocks, None)) is None:
            break
        text += block
    return text
