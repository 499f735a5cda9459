"""What a user can choose about imputation."""

import math
import os
from dataclasses import dataclass, fields

from methstream.errors import UsageError
from methstream.hmm.stop_rule import StopRule

METHODS = ("regional", "joint", "separate", "binomial")
PAPER_METHODS = ("joint", "separate")
CONTEXT_SETS = ("three", "six")
UPDATES = ("independent", "constrained")

_HIDDEN_MARKOV_METHODS = ("regional", *PAPER_METHODS)
_METHODS_WITH_OPTION = {
    "contexts": PAPER_METHODS,
    "states": PAPER_METHODS,
    "update": PAPER_METHODS,
    "decay": PAPER_METHODS,
    "model": _HIDDEN_MARKOV_METHODS,
    "save_model": _HIDDEN_MARKOV_METHODS,
    "conversion_rate": ("binomial",),
}


@dataclass(frozen=True)
class ImputeOptions:
    """The fields are hmmimpute's options."""

    method: str | None = None  # None is the saved model's method if there is one, and otherwise the default
    contexts: str = "three"
    states: int = 2
    update: str = "independent"
    decay: float | None = None  # in bases, and may be math.inf; None fits it
    tolerance: float | None = StopRule.tolerance
    max_iter: int = StopRule.max_iter
    fit_on: tuple[str, ...] = ()
    control: tuple[str, ...] = ()
    bin_size: int = 1
    conversion_rate: float | None = None
    model: str | os.PathLike[str] | None = None
    save_model: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        self._check_values()
        if self.model and self.method != "binomial":
            return  # the file settles the rest
        for field in fields(self):
            methods = _METHODS_WITH_OPTION.get(field.name, METHODS)
            if getattr(self, field.name) != field.default and self.method_to_fit not in methods:
                raise UsageError(f"{flag(field.name)} needs --method {' or '.join(methods)}")
        if self.update == "constrained" and self.states != 3:
            raise UsageError("--update constrained ties the Intermediate state, so it needs --states 3")
        if self.bin_size > 1 and self.contexts != "three":
            raise UsageError("bins are of CG, CHG and CHH, so --bin-size needs --contexts three")

    @property
    def method_to_fit(self) -> str:
        return self.method or "regional"

    @property
    def stop_rule(self) -> StopRule:
        return StopRule(self.tolerance, self.max_iter)

    def _check_values(self) -> None:
        valid = {
            "method": self.method in (None, *METHODS),
            "contexts": self.contexts in CONTEXT_SETS,
            "states": self.states in (2, 3),
            "update": self.update in UPDATES,
            "decay": self.decay is None or self.decay > 0,
            "tolerance": self.tolerance is None or 0 <= self.tolerance <= math.inf,
            "max_iter": self.max_iter >= 1,
            "fit_on": not isinstance(self.fit_on, str),
            "control": not isinstance(self.control, str),
            "bin_size": 1 <= self.bin_size < 2**62,
            "conversion_rate": self.conversion_rate is None or 0.5 <= self.conversion_rate <= 1,
        }
        for name, is_valid in valid.items():
            if not is_valid:
                raise UsageError(f"{flag(name)} cannot be {getattr(self, name)!r}")


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")
