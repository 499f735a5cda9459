"""What a run has to say when it ends."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from methstream import __version__

Figures = dict[str, int | float | str | None]


@dataclass
class Summary:
    lines: list[str] = field(default_factory=list)  # for stderr, unless --quiet
    figures: Figures = field(default_factory=dict)  # for --report, in snake_case
    warnings: list[str] = field(default_factory=list)  # for stderr, always
    by_sample: dict[str, Figures] = field(default_factory=dict)  # if any, the rows of --report in place of `figures`
    details: dict[str, object] = field(default_factory=dict)  # further members of --report, which MultiQC ignores

    def __add__(self, other: "Summary") -> "Summary":
        figures, by_sample = self.figures | other.figures, self.by_sample | other.by_sample
        details = self.details | other.details
        return Summary(self.lines + other.lines, figures, self.warnings + other.warnings, by_sample, details)

    def as_json(self, tool: str, sample: str) -> str:
        """The figures, in the form that MultiQC shows as custom content."""
        import html  # most runs write no report, and start sooner without these
        import json

        def shown(value: int | float | str | None) -> int | float | str | None:
            if isinstance(value, str):
                return html.escape(value)
            return None if isinstance(value, float) and not math.isfinite(value) else value

        rows = self.by_sample or {sample: self.figures}
        report = {
            "id": f"methstream_{tool}",
            "section_name": f"methstream {tool}",
            "description": f"The closing summary of {tool} {__version__}.",
            "plot_type": "table",
            "pconfig": {"id": f"methstream_{tool}_table", "title": f"methstream: {tool}"},
            "headers": {name: _column(name, value) for row in rows.values() for name, value in row.items()},
            # MultiQC pastes text into its page as it is.
            "data": {shown(key): {name: shown(value) for name, value in row.items()} for key, row in rows.items()},
        }
        return json.dumps(report | self.details, indent=2) + "\n"


def _column(name: str, value: object) -> dict[str, str]:
    """Left alone, MultiQC rounds to one decimal, which turns a conversion rate of 0.96 into 1.0."""
    title = re.sub(r"\b(cg|chg|chh|mapq|qc)\b", lambda word: word[0].upper(), name.replace("_", " ").capitalize())
    return {"title": title, "format": "{:,.4f}" if isinstance(value, float) else "{:,.0f}"}


def some_names(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def sample_name(tool: str, paths: Iterable[str | None], unnamed: str = "sample") -> str:
    """The first file name that says something once its usual endings are gone."""
    ending = rf"([._-]?({tool}|mqc)|\.(gz|bgz|xz|zst|bz2|bam|sam|cram|json|html|tsv|txt|cx|cgmap|cov|sorted))+$"
    for path in paths:
        if path and path != "-" and not path.startswith(("/dev/fd/", "/dev/std", "/dev/null", "/proc/")):
            name = re.sub(ending, "", os.path.basename(path), flags=re.IGNORECASE)
            if name:
                return name
    return unnamed
