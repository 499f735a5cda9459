"""Choose among the readings that a table's head allows, without guessing."""

import numpy as np

from methstream.errors import DataError
from methstream.io.reference import Reference
from methstream.runtime import Runtime
from methstream.sites import Contigs
from methstream.tables.detection import Reading
from methstream.tables.reference_check import annotate

# So many sites do not all lie on one strand, or all fit the reference, by chance.
CONVINCING_ROWS = 30
_MOST_MISFITS = 0.1
_HOPELESS_MISFITS = 0.3


def choose(readings: list[Reading], reference: Reference | None, runtime: Runtime, label: str) -> Reading:
    # Readings of the same rows differ in little but where they count from.
    by_base: dict[bool, Reading] = {}
    for reading in readings:
        by_base.setdefault(reading.layout.zero_based, reading)
    readings = list(by_base.values())
    if reference and len(readings) > 1 and (settled := _settled_by(reference, readings, runtime)):
        return settled
    usual = [reading for reading in readings if not reading.layout.needs_evidence]
    if len(usual) == 1:
        return usual[0]
    names = " or ".join(f"{reading.layout.name} (from {int(not reading.layout.zero_based)})" for reading in usual)
    mend = "give" if reference else "give -T with the reference, or"
    raise DataError(f"{label}: its rows do not show whether positions count from 0 or 1; {mend} --input-format {names}")


def _settled_by(reference: Reference, readings: list[Reading], runtime: Runtime) -> Reading | None:
    misfits = [_misfits(reading, reference, runtime) for reading in readings]
    if min(misfits) > _HOPELESS_MISFITS:
        return readings[0]  # to be refused for its reference, which is the real fault
    fitting = [reading for reading, share in zip(readings, misfits, strict=True) if share <= _MOST_MISFITS]
    if max(len(reading.sample.sites) for reading in readings) >= CONVINCING_ROWS:
        # Counted from 0, merged CG sites are all on the G. That fits the reference too, but no sample is like that.
        fitting = [reading for reading in fitting if reading.layout.merged] or fitting
    elif any(reading.layout.needs_evidence for reading in fitting):
        return None
    return fitting[0] if len(fitting) == 1 else None


def _misfits(reading: Reading, reference: Reference, runtime: Runtime) -> float:
    """The share of the head's rows that disagree with the reference."""
    sample = reading.parser.parse(reading.sample.text, Contigs())
    indexes = [reference.contigs.find(name) for name in sample.contig_names()]
    if not indexes:
        return 1
    sample.set_contigs([len(reference.lengths) if index is None else index for index in indexes])
    known = sample.sites[sample.sites.contig < len(reference.lengths)]
    # The head's order has not been checked yet, and annotate needs it.
    known = known[np.unique(np.stack([known.contig, known.position]), axis=1, return_index=True)[1]]
    return float(annotate(known, reading.layout, reference, runtime).mean()) if len(known) else 1
