"""Tell a last line that only lacks its line end from one that was cut short."""

from methstream.core import lib
from methstream.tables.parser import ParsedLines, split_fields

# So many rows with the same number of decimals were written with a fixed number.
_ROWS_OF_FIXED_WIDTH = 5
_MOST_ROWS = 60  # a varying number shows long before this, and each row is split in Python
# A level may be rounded, or cut down, to a whole percentage.
_LEVEL_ERROR = 0.0101


def fixed_decimals(head: ParsedLines) -> int:
    """How many decimals the last field has in every one of the first rows; 0 if that varies."""
    whole_lines = head.text.split(b"\n")[:-1]
    lasts = ["".join(split_fields(line, head.parser.separator)[-1:]) for line in whole_lines[:_MOST_ROWS]]
    decimals = {_decimals(last) for last in lasts if last[:1].isdigit()}
    return decimals.pop() if len(decimals) == 1 and len(lasts) >= _ROWS_OF_FIXED_WIDTH else 0


def is_truncated(last: ParsedLines, decimals: int) -> bool:
    """`last` is one line with no line end, and `decimals` comes from `fixed_decimals`."""
    if last.fault in (lib.MS_TABLE_LONG_LINE, lib.MS_TABLE_MANY_COLUMNS, lib.MS_TABLE_UNSORTED):
        return False
    fields = split_fields(last.text, last.parser.separator)
    if last.fault:
        return last.fault != lib.MS_TABLE_BAD_FIELD or bool(last.progress.column >= len(fields) - 1)
    if not len(last.sites) or last.text.endswith(b"\r") or len(fields) > len(last.layout.fields):
        return False
    if len(fields) < last.parser.required:
        return True
    values = dict(zip(last.layout.fields, fields, strict=False))
    kind, text = last.layout.fields[len(fields) - 1], fields[-1]
    if kind == "bases":
        return len(text) < last.layout.upstream + 3 and text.upper() not in ("NA", "--")
    if kind in ("total", "unmethylated") and "methylated" in values:
        return _contradicts_level(values, int(last.sites.methylated[0]), int(last.sites.total[0]))
    return text[0].isdigit() and _decimals(text) < decimals


def _contradicts_level(values: dict[str, str], methylated: int, total: int) -> bool:
    level = values.get("fraction") or values.get("percent", "")
    if not total or not level[:1].isdigit():
        return False
    fraction = float(level.replace(",", ".")) / (100 if "percent" in values else 1)
    return abs(fraction - methylated / total) > _LEVEL_ERROR


def _decimals(number: str) -> int:
    return len(number.replace(",", ".").partition(".")[2])
