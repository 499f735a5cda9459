"""Rows of joined tables that give one site different strands or contexts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from methstream.errors import DataError

# Variants change the context of a few sites in a hundred. Another assembly changes most.
_MAX_SHARE = 0.25
_MIN_ROWS = 10  # fewer could be variants, whatever their share


class ConflictsByTable:
    """Each table is held to the majority, so that many sound ones cannot hide one of another reference."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._shared, self._outvoted = np.zeros((2, len(labels)), np.int64)

    def add_rows(self, tables: NDArray[np.intp], counts: Sequence[int]) -> None:
        self._shared[tables] += counts

    def take_back_lone_rows(self, table: NDArray[np.int16]) -> None:
        """Those whose site no other table has. They are fewer to count than the rest."""
        self._shared -= np.bincount(table, minlength=len(self._labels))

    def vote(self, table: NDArray[np.int16], site: NDArray[np.intp], kind: NDArray[np.uint8]) -> None:
        """A row is outvoted if at most half of its site's rows are of its kind."""
        ballot = site * (int(kind.max()) + 1) + kind
        is_outvoted = 2 * np.bincount(ballot)[ballot] <= np.bincount(site)[site]
        self._outvoted += np.bincount(table[is_outvoted], minlength=len(self._labels))

    def refuse_other_reference(self) -> None:
        shares = self._outvoted / self._shared.clip(min=1) * (self._outvoted >= _MIN_ROWS)
        worst = int(shares.argmax())
        if shares[worst] > _MAX_SHARE:
            blamed = " and ".join(self._labels) if len(self._labels) == 2 else self._labels[worst]
            raise DataError(
                f"{blamed}: {self._outvoted[worst]:,} of the {self._shared[worst]:,} rows that repeat a site differ in "
                "strand or context; give tables that were made with the same reference, and -T if one counts from 0"
            )
