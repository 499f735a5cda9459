"""The regional model as a method."""

from collections.abc import Iterator
from typing import Self

from methstream.hmm import passes
from methstream.hmm.model import Chain, Decoded
from methstream.impute.method import WHOLE_CHAIN, FitInput, Fits, HmmMethod, Labelled
from methstream.impute.options import ImputeOptions
from methstream.impute.regional.fit import fit_regional
from methstream.impute.regional.model import RegionalModel
from methstream.runtime import Runtime


class RegionalMethod(HmmMethod[RegionalModel]):
    model_class = RegionalModel

    @classmethod
    def fit(cls, data: FitInput, options: ImputeOptions, runtime: Runtime) -> tuple[Self, Fits]:
        fit = fit_regional(data.chain, options.tolerance, options.max_iter, runtime)
        return cls(fit.model), {WHOLE_CHAIN: fit}

    def call_regions(self, chain: Chain, runtime: Runtime, log_likelihoods: list[float]) -> Iterator[Labelled]:
        def with_types(decoded: Decoded) -> Labelled:
            return self._called(decoded), self.model.state_names, decoded.posterior.argmax(axis=1)

        return passes.decode(self.model, chain, runtime, with_types, log_likelihoods)
