"""What a table's first rows tell of the whole: where its positions count from, and what kind of sites it holds."""

import numpy as np

from methstream.contexts import CLASS_NAMES, NO_STRAND, class_of
from methstream.errors import DataError
from methstream.io.reference import Reference
from methstream.runtime import Runtime
from methstream.sites import Sites, StreamInfo
from methstream.summary import sample_name
from methstream.tables.faults import describe_contradiction, excerpt
from methstream.tables.formats import ROUGH_LEVELS, UNKNOWN_CONTEXT
from methstream.tables.parser import ParsedLines, split_fields
from methstream.tables.reference_check import check_rows

# So many sites do not all lie on one strand, or all fit the reference, by chance.
CONVINCING_ROWS = 30
# Shifted by one base, most rows miss their cytosine. The gap between these shares leaves doubtful cases to the user.
_MOST_MISMATCHES = 0.1
_WRONG_REFERENCE_MISMATCHES = 0.3
_ODDS_OF_BINS = 1000
# Variants and models move a few levels this far from the counts. Columns that are swapped move most.
_ROUGH_LEVEL_GAP = 0.5
_ROUGH_LEVEL_ROWS = 100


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
    in_order = np.lexsort((known.position, known.contig))
    return float(check_rows(known[in_order], parsed.layout, reference, runtime).mean()) if len(known) else 1


def check_rough_levels(first_rows: ParsedLines, label: str) -> None:
    """Where a level has another denominator than the counts, or comes from a model, it must still follow them."""
    parser, fields = first_rows.parser, first_rows.layout.fields
    name = next((field for field in fields if field in ROUGH_LEVELS), None)
    if name is None:
        return
    near, far = 0, []
    for line in first_rows.text.split(b"\n", _ROUGH_LEVEL_ROWS)[:_ROUGH_LEVEL_ROWS]:
        row = parser.parse(line)
        if not row.sites.total.any():
            continue
        level = split_fields(line, parser.separator)[fields.index(name)].replace(",", ".")
        if not level.replace(".", "", 1).isdecimal():
            continue
        if abs(float(level) / ROUGH_LEVELS[name] - row.sites.methylated[0] / row.sites.total[0]) > _ROUGH_LEVEL_GAP:
            far.append(line)
        else:
            near += 1
    if len(far) > max(near, 2):
        contradiction = describe_contradiction(first_rows.parser, far[0])
        raise DataError(f"{label}: in most of its first rows, as in '{excerpt(far[0])}', {contradiction}")


def describe_stream(path: str, first_rows: ParsedLines, *, has_reference: bool) -> StreamInfo:
    layout, sites = first_rows.layout, first_rows.sites
    contexts = None if layout.context == UNKNOWN_CONTEXT else (CLASS_NAMES[class_of(layout.context)],)
    merged = (contexts or ("CG",)) if layout.merged else ()
    binned = has_bins(first_rows)
    return StreamInfo(
        sample=sample_name("mstats", [path]),
        contexts=contexts,
        bin_width=max(_grid(sites), 1) if binned else 1,
        merged=CLASS_NAMES if binned else merged,
        strands_known=has_reference or NO_STRAND not in sites.strand,
        contexts_known=has_reference or gives_context(first_rows),
    )


def gives_context(first_rows: ParsedLines) -> bool:
    layout = first_rows.layout
    if layout.context != UNKNOWN_CONTEXT or {"context", "bases", "forward_bases"} & set(layout.fields):
        return True
    if "modification" in layout.fields:
        return bool(first_rows.progress.unknown < len(first_rows.sites))  # some rows name a motif
    return bool(len(first_rows.sites) and not first_rows.progress.unknown)  # each row is two bases wide


def has_bins(first_rows: ParsedLines) -> bool:
    """Whether the rows are bins: they give no strand, and lie on a grid. No column gives a bin's width."""
    sites = first_rows.sites
    if not first_rows.layout.may_hold_bins or not len(sites) or (sites.strand != NO_STRAND).any():
        return False
    width, positions = _grid(sites), set(sites.position.tolist())
    repeats = np.flatnonzero(np.diff(sites.position) == 0) + 1
    shares_a_position = not np.isin(repeats, first_rows.runs[:, 0]).all()
    if width == 1 or shares_a_position:
        return width != 1
    # Each cytosine but the first lies on the grid by a chance of one in its width, and so does one at base 1.
    coincidences = len(positions) - 1 + (1 in positions)
    return bool(width**coincidences >= _ODDS_OF_BINS)


def _grid(sites: Sites) -> int:
    """0 if every row is at the first base of its contig."""
    return int(np.gcd.reduce(sites.position - 1))
