"""The regional model as a method."""

from typing import Any, Self

from numpy.typing import NDArray

from methstream.hmm import passes
from methstream.hmm.model import Chain, Decoded
from methstream.impute.method import WHOLE_CHAIN, FitInput, Fits, HmmMethod, Labelled
from methstream.impute.options import ImputeOptions
from methstream.impute.regional.fit import fit_regional
from methstream.impute.regional.model import RegionalModel
from methstream.runtime import Runtime
from methstream.sites import Sites


class RegionalMethod(HmmMethod[RegionalModel]):
    model_class = RegionalModel

    @classmethod
    def fit(cls, data: FitInput, options: ImputeOptions, runtime: Runtime) -> tuple[Self, Fits]:
        fit = fit_regional(data.chain, options.stop_rule, runtime)
        return cls(fit.model), {WHOLE_CHAIN: fit}

    def call_regions(self, chain: Chain, runtime: Runtime, log_likelihoods: list[float]) -> Labelled:
        def with_types(decoded: Decoded) -> tuple[Sites, NDArray[Any]]:
            return self._called(decoded), decoded.posterior.argmax(axis=1)

        return self.state_names, passes.decode(self.model, chain, runtime, with_types, log_likelihoods)
