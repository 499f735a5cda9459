"""The names for --input-format. This module is light enough for --help; methstream.tables.layouts has the columns."""

INPUT_FORMATS = (
    "cx",
    "cx-zero",
    "cgmap",
    "atcgmap",
    "allc",
    "coverage",
    "coverage-zero",
    "coverage-merged",
    "methyldackel",
    "methylkit",
    "methratio",
    "bedmethyl",
    "dnmtools",
    "biscuit",
    "gembs",
    "dss",
    "methimpute",
    "methylstar",
)
