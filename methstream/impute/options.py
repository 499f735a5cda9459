"""What a user can choose about imputation, and the one table of methods. --help reads this, so it imports no numpy."""

import os
from argparse import ArgumentTypeError
from dataclasses import dataclass, fields
from functools import partial
from typing import NamedTuple

from methstream.errors import UsageError
from methstream.options import Options, flag, name_list, option


class MethodEntry(NamedTuple):
    class_path: str  # of its Method, within methstream.impute
    description: str  # for --help
    own_options: tuple[str, ...] = ()  # the fields of ImputeOptions that only some methods take
    can_be_saved: bool = True  # its class is then an HmmMethod

    def takes(self, name: str) -> bool:
        return self.can_be_saved if name in ("model", "save_model") else name in self.own_options


_METHIMPUTE_OPTIONS = ("contexts", "states", "update", "decay")
METHODS = {
    "regional": MethodEntry("regional.method:RegionalMethod", "region types", ("states",)),
    "joint": MethodEntry("joint:JointMethod", "METHimpute with one chain", _METHIMPUTE_OPTIONS),
    "separate": MethodEntry("separate:SeparateMethod", "METHimpute with a chain for each context", _METHIMPUTE_OPTIONS),
    "binomial": MethodEntry("binomial:BinomialMethod", "a test at each site", ("conversion_rate",), can_be_saved=False),
}
DEFAULT_METHOD = "regional"
UPDATES = ("independent", "constrained")
MOST_BIN_SIZE = 2**62 - 1  # so that a position plus a bin fits 64 bits
_MAX_ITER = 500  # only a guard against a fit that never meets the tolerance
_Path = str | os.PathLike[str]


def _decay(text: str) -> float | None:
    try:
        return None if text == "fit" else float(text)
    except ValueError:
        raise ArgumentTypeError(f"{text} is not fit, inf or a number of bases") from None


_model_option = partial(option, group="the model")
_methimpute_option = partial(option, group="--method joint and separate")
_contigs_option = partial(_model_option, (), metavar="CONTIGS", parse=name_list)
_METHOD_HELP = ", ".join(f"{name} ({entry.description})" for name, entry in METHODS.items())


@dataclass(frozen=True)
class ImputeOptions(Options):
    """The fields are hmmimpute's options. With no `method`, a saved model gives its own."""

    method: str | None = _model_option(None, f"{_METHOD_HELP} [{DEFAULT_METHOD}]", "NAME", choices=tuple(METHODS))
    contexts: str = _methimpute_option(
        "three", "six are CG, CCG, CWG, CAA, CTA and the rest of CHH", choices=("three", "six")
    )
    states: int = _model_option(2, "3 adds Intermediate [2; 3 for regional with -O methylstar]", choices=(2, 3))
    update: str = _methimpute_option(
        "independent", "constrained holds the Intermediate rate midway between the other two", choices=UPDATES
    )
    decay: float | None = _methimpute_option(
        None,
        "the distance over which neighbours forget each other; fit takes it from their correlation [fit]",
        "fit|inf|BP",
        parse=_decay,
    )
    tolerance: float | None = _model_option(
        None, "the gain in log-likelihood at which the fit stops [scales with the input]", "GAIN", parse=float, least=0
    )
    max_iter: int = _model_option(_MAX_ITER, "stop each stage of the fit after N iterations", "N", least=1)
    fit_on: tuple[str, ...] = _contigs_option("fit on these contigs alone, joined by commas, and call all [all]")
    control: tuple[str, ...] = _contigs_option(
        "unmethylated contigs: they give the conversion rate, and are left out of the fit"
    )
    bin_size: int | None = _model_option(
        None, "call windows of BP bases, a row for each context [1]", "BP", parse=int, least=1, most=MOST_BIN_SIZE
    )
    conversion_rate: float | None = _model_option(
        None, "for binomial, such as 0.995 [from --control, else fitted]", "RATE", parse=float, least=0.5, most=1
    )
    model: _Path | None = _model_option(None, "call with a saved model, and fit nothing", "FILE")  # noqa: RUF009
    save_model: _Path | None = _model_option(None, "write the fitted model as JSON", "FILE")  # noqa: RUF009
    prefers_intermediate: bool = False  # set by an output format whose readers need that status

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.decay is not None and not self.decay > 0:
            raise UsageError(f"--decay must be over 0, not {self.decay}")
        if self.model and METHODS[self.method_to_fit].can_be_saved:
            if unused := [flag(self, name) for name in self.changed() if name in ("fit_on", "conversion_rate")]:
                raise UsageError(f"--model fits nothing and has its own rates, so it takes no {unused[0]}")
            return  # the rest is checked against the file
        for name in self.changed():
            suited = [method for method, entry in METHODS.items() if entry.takes(name)]
            if suited and self.method_to_fit not in suited:
                raise UsageError(f"{flag(self, name)} needs --method {' or '.join(suited)}")
        if self.update == "constrained" and self.states != 3:
            raise UsageError("--update constrained ties the Intermediate state, so it needs --states 3")
        if self.bin_size_to_fit > 1 and self.contexts != "three":
            raise UsageError("bins are of CG, CHG and CHH, so --bin-size needs --contexts three")

    def changed(self) -> list[str]:
        """The fields that are not at their defaults."""
        return [field.name for field in fields(self) if getattr(self, field.name) != field.default]

    @property
    def bin_size_to_fit(self) -> int:
        return self.bin_size or 1

    @property
    def method_to_fit(self) -> str:
        return self.method or DEFAULT_METHOD
