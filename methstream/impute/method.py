"""What a method of imputation provides, and what the hidden Markov methods share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

from numpy.typing import NDArray

from methstream.errors import DataError
from methstream.hmm.em import Fit
from methstream.hmm.keys_ahead import KeysAhead
from methstream.hmm.model import Chain, Floats, Model
from methstream.impute.groups import ContextGroups
from methstream.impute.options import METHODS, ImputeOptions
from methstream.runtime import Runtime
from methstream.sites import Sites

Fits = dict[str, Fit[object]]  # by the name of the chain
Labelled = tuple[Sites, Sequence[str], NDArray[Any]]  # a called block, some names, and each site's index into them
WHOLE_CHAIN = "all"
FEWEST_CONTROL_READS = 500  # a usual library has two or three failures among these
_LEAST_CONTROL_RATE = 0.5


class FitInput(NamedTuple):
    chosen: Chain  # what --fit-on and --control leave
    control_conversion_rate: float | None
    label: str
    control_reads: int = 0
    keys_ahead: KeysAhead | None = None  # for the chain that is called next, if any is

    @property
    def trusted_control_rate(self) -> float | None:
        """The controls' conversion rate, if they have reads enough to set that of the calls."""
        rate = self.control_conversion_rate if self.control_reads >= FEWEST_CONTROL_READS else None
        if rate is not None and rate < _LEAST_CONTROL_RATE:
            cause = f"the --control contigs show C in {1 - rate:.0%} of their reads, so they are methylated"
            raise DataError(f"{self.label}: {cause}; name unmethylated contigs, or leave --control out")
        return rate

    @property
    def chain(self) -> Chain:
        """The chosen sites, for a method that needs reads among them."""
        if not self.chosen.covered_count:
            raise DataError(f"{self.label}: no coverage on the contigs left to fit; change --fit-on or --control")
        return self.chosen


class Method(Protocol):
    """A fitted way to call sites. One that has a likelihood adds each block's to `log_likelihoods`."""

    @classmethod
    def fit(cls, data: FitInput, options: ImputeOptions, runtime: Runtime) -> tuple[Self, Fits]: ...

    def conversion_rates(self) -> tuple[float | None, float | None]:
        """The conversion rate and the bound on over-conversion, where they are known."""

    def call(self, chain: Chain, runtime: Runtime, log_likelihoods: list[float]) -> Iterator[Sites]:
        """Each block of the chain, with its calls."""

    def call_regions(self, chain: Chain, runtime: Runtime, log_likelihoods: list[float]) -> Iterator[Labelled] | None:
        """The same with each site's region type, if the method has such types."""
        return None

    def gap_on_target(self, chain: Chain) -> float | None:
        """The longest gap that chance leaves in this library's targets, if calls in longer ones are to be doubted."""
        return None


def method_class(name: str) -> Any:
    """Only the method in use is imported."""
    return resolve_name(f"methstream.impute.{METHODS[name].class_path}")


class MethylationModel(Model, Protocol):
    @property
    def groups(self) -> ContextGroups: ...

    @property
    def state_names(self) -> tuple[str, ...]: ...

    @property
    def conversion(self) -> float | None: ...

    @property
    def over_conversion(self) -> float | None: ...

    def read_distribution(self, group: int, total: int, /) -> Floats:
        """[state, methylated reads] at a site of `total` reads."""

    def as_json(self) -> dict[str, Any]: ...

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """Raises KeyError, TypeError or ValueError unless `saved` is a valid model."""


AnyModel = TypeVar("AnyModel", bound=MethylationModel, covariant=True)


@dataclass(frozen=True)
class HmmMethod(Method, Generic[AnyModel]):
    """A method whose model can be saved. Unless it says otherwise, the model runs along one chain of all sites."""

    model: AnyModel
    model_class: ClassVar[type[MethylationModel]]
    format_version: ClassVar[int] = 1  # the first that holds all of the model's parameters

    @classmethod
    def migrated(cls, parameters: dict[str, Any], version: int) -> dict[str, Any]:
        """The parameters of a saved model of that format, as the latest holds them."""
        return parameters

    def for_sample(self, data: FitInput, options: ImputeOptions) -> Self:
        """A loaded method, set for the sample that it is to call."""
        return self

    def conversion_rates(self) -> tuple[float | None, float | None]:
        return self.model.conversion, self.model.over_conversion

    def was_fitted_with(self, option: str, value: Any, bin_size: int) -> bool:
        """For one of the options that only some methods take."""
        return False

    def context_pairs(self) -> dict[str, list[int]]:
        """By name, the groups of a site and the next that have transitions of their own."""
        return {"all": [0, 0]}

    def chains(self, whole: Chain, runtime: Runtime) -> dict[str, Chain]:
        return {WHOLE_CHAIN: whole}
