"""The regional model as a method."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

from methstream.errors import DataError
from methstream.hmm import passes
from methstream.hmm.keys_ahead import KeysAhead
from methstream.hmm.model import Chain, Decoded
from methstream.impute.method import WHOLE_CHAIN, FitInput, Fits, HmmMethod, Labelled
from methstream.impute.options import ImputeOptions
from methstream.impute.regional.allowances import NO_ALLOWANCES
from methstream.impute.regional.calling import Caller
from methstream.impute.regional.fit import fit_regional
from methstream.impute.regional.gaps import Coverage
from methstream.impute.regional.migration import from_format_1
from methstream.impute.regional.model import RegionalModel
from methstream.impute.regional.units import has_trinucleotides
from methstream.runtime import Runtime
from methstream.sites import Sites

Result = TypeVar("Result")


@dataclass(frozen=True)
class RegionalMethod(HmmMethod[RegionalModel]):
    has_intermediate: bool = False
    keys_ahead: KeysAhead | None = None
    coverage_of: Callable[[Chain], Coverage] = Coverage.of  # to judge a chain's gaps by

    model_class = RegionalModel
    format_version = 2

    @classmethod
    def fit(cls, data: FitInput, options: ImputeOptions, runtime: Runtime) -> tuple[Self, Fits]:
        control, ahead = data.trusted_control_rate, data.keys_ahead
        fit = fit_regional(
            data.chain, options.tolerance, options.max_iter, runtime, control_conversion=control, ahead=ahead
        )
        return cls(fit.model, options.states == 3 or options.prefers_intermediate, ahead), {WHOLE_CHAIN: fit}

    @classmethod
    def migrated(cls, parameters: dict[str, Any], version: int) -> dict[str, Any]:
        return from_format_1(parameters) if version == 1 else parameters

    def was_fitted_with(self, option: str, value: Any, bin_size: int) -> bool:
        return option == "states"  # which shapes the calls alone

    def for_sample(self, data: FitInput, options: ImputeOptions) -> Self:
        model = self.model
        if self._is_of_format_1:
            return replace(self, has_intermediate=options.states == 3)
        if model.needs_trinucleotides and has_trinucleotides(data.chosen) is False:
            cause = "the model tells sites apart by their three bases, which the table does not give"
            raise DataError(f"{data.label}: {cause}; add -T FASTA")
        if (control := data.trusted_control_rate) is not None:
            model = model.with_control(control)
        return replace(self, model=model, has_intermediate=options.states == 3 or options.prefers_intermediate)

    def call(self, chain: Chain, runtime: Runtime, log_likelihoods: list[float]) -> Iterator[Sites]:
        return self.call_then(lambda sites: sites, chain, runtime, log_likelihoods)

    def call_then(
        self, finish: Callable[[Sites], Result], chain: Chain, runtime: Runtime, log_likelihoods: list[float]
    ) -> Iterator[Result]:
        """`finish` runs in the task that calls a block. A stage of its own would hold more blocks."""
        caller = self._caller(chain)

        def called(decoded: Decoded) -> Result:
            return finish(replace(decoded.sites, calls=caller.calls(decoded)))

        return self._decode(called, chain, runtime, log_likelihoods)

    def call_regions(self, chain: Chain, runtime: Runtime, log_likelihoods: list[float]) -> Iterator[Labelled]:
        caller = self._caller(chain)

        def with_types(decoded: Decoded) -> Labelled:
            types = decoded.posterior.argmax(axis=1)
            return replace(decoded.sites, calls=caller.calls(decoded)), self.model.state_names, types

        return self._decode(with_types, chain, runtime, log_likelihoods)

    def gap_on_target(self, chain: Chain) -> float | None:
        if self._is_of_format_1:
            return None
        coverage = self.coverage_of(chain)
        return coverage.longest_chance_gap if coverage.is_targeted else None

    @property
    def _is_of_format_1(self) -> bool:
        """The calls of such a model must stay as they were."""
        return self.model.allowances == NO_ALLOWANCES

    def _decode(
        self, finish: Callable[[Decoded], Result], chain: Chain, runtime: Runtime, log_likelihoods: list[float]
    ) -> Iterator[Result]:
        quick = not self._is_of_format_1
        return passes.decode(self.model, chain, runtime, finish, log_likelihoods, self.keys_ahead, quick=quick)

    def _caller(self, chain: Chain) -> Caller:
        coverage = self.coverage_of(chain) if self.model.allowances.repeat_chance else None
        return Caller(self.model, coverage, self.has_intermediate)
