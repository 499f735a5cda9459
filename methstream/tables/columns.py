"""The columns of formats.py as the codes of c/tables/columns.h."""

from methstream.core import lib


def field_codes(fields: list[str]) -> list[int]:
    return [lib.MS_FIELD_SKIP if field[0] in "-=" else getattr(lib, f"MS_FIELD_{field.upper()}") for field in fields]
