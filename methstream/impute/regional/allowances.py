"""How the calls allow for what real libraries have and the fitted chain lacks."""

from typing import Any, NamedTuple, Self

MOST_SAME_MOLECULE = 0.5


class Allowances(NamedTuple):
    """Each is a share from 0 to 1, and has no effect at 0."""

    # Of molecules, those expected to be unconverted. The fit starts from this, and measures it.
    molecule_prior: float = 0.01
    # Neighbouring sites are read from the same molecules, so this much of a shallow site's evidence repeats theirs.
    shared_evidence: float = 0.5
    # In an unconverted patch, a level under this is all artefact.
    patch_limit: float = 0.5
    # That a gap too long to be chance is a methylated repeat, if the reads at its edges do not reach into it.
    repeat_chance: float = 0.4
    # That such a gap is a deletion, or otherwise not methylated, however methylated the genome is.
    deletion_chance: float = 0.15
    # With the inverse of this many reads, a site's own level counts as much as the grid's.
    grid_error: float = 0.005
    # A stretch whose CHH reads plainly show more C than this has a level of its own, whatever the types say.
    dense_from: float = 0.75
    # That two reads of a site are of one molecule. The fit measures it.
    same_molecule: float = 0

    def as_json(self) -> dict[str, float]:
        return self._asdict()

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        values = {name: float(saved[name]) for name in cls._fields}
        if not all(0 <= value <= 1 for value in values.values()) or values["same_molecule"] > MOST_SAME_MOLECULE:
            raise ValueError("its allowances cannot be right")
        return cls(**values)


NO_ALLOWANCES = Allowances(0, 0, 0, 0, 0, 0, 0, 0)
