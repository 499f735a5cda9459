"""Decide, without guessing, whether a table's positions count from 0 or from 1."""

import numpy as np

from methstream.errors import DataError
from methstream.io.reference import Reference
from methstream.runtime import Runtime
from methstream.tables.parser import ParsedLines
from methstream.tables.reference_check import check_rows

# So many sites do not all lie on one strand, or all fit the reference, by chance.
CONVINCING_ROWS = 30
# Shifted by one base, most rows miss their cytosine. The gap between these shares leaves doubtful cases to the user.
_MOST_MISMATCHES = 0.1
_WRONG_REFERENCE_MISMATCHES = 0.3


def choose_layout(
    candidates: list[ParsedLines], reference: Reference | None, runtime: Runtime, label: str
) -> ParsedLines:
    # Layouts that read the same rows differ in little but where they count from.
    by_origin: dict[bool, ParsedLines] = {}
    for parsed in candidates:
        by_origin.setdefault(parsed.layout.zero_based, parsed)
    candidates = list(by_origin.values())
    if reference and len(candidates) > 1 and (chosen := _choose_by_reference(candidates, reference, runtime)):
        return chosen
    usual = [parsed for parsed in candidates if not parsed.layout.needs_evidence]
    if len(usual) == 1:
        return usual[0]
    names = " or ".join(f"{parsed.layout.name} (from {int(not parsed.layout.zero_based)})" for parsed in usual)
    mend = "give" if reference else "give -T with the reference, or"
    raise DataError(f"{label}: its rows do not show whether positions count from 0 or 1; {mend} --input-format {names}")


def _choose_by_reference(candidates: list[ParsedLines], reference: Reference, runtime: Runtime) -> ParsedLines | None:
    shares = [_mismatch_share(parsed, reference, runtime) for parsed in candidates]
    if min(shares) > _WRONG_REFERENCE_MISMATCHES:
        return candidates[0]  # to be refused for its reference, which is the real fault
    fitting = [parsed for parsed, share in zip(candidates, shares, strict=True) if share <= _MOST_MISMATCHES]
    if max(len(parsed.sites) for parsed in candidates) >= CONVINCING_ROWS:
        # Counted from 0, merged CG sites are all on the G. That fits the reference too, but no sample is like that.
        fitting = [parsed for parsed in fitting if parsed.layout.merged] or fitting
    elif any(parsed.layout.needs_evidence for parsed in fitting):
        return None
    return fitting[0] if len(fitting) == 1 else None


def _mismatch_share(parsed: ParsedLines, reference: Reference, runtime: Runtime) -> float:
    """Among the rows on contigs that the reference has."""
    indexes = [reference.contigs.find(name) for name in parsed.contig_names()]
    parsed.set_contigs([-1 if index is None else index for index in indexes])
    known = parsed.sites[parsed.sites.contig >= 0]
    # The head's order has not been checked yet, and check_rows needs it.
    _, in_order = np.unique([known.contig, known.position], axis=1, return_index=True)
    return float(check_rows(known[in_order], parsed.layout, reference, runtime).mean()) if len(known) else 1
