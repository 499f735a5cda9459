"""METHimpute with one chain over all contexts."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np

from methstream.hmm import em, passes
from methstream.hmm.model import Chain, Decoded
from methstream.impute.decay import fit_decays
from methstream.impute.groups import GROUPS
from methstream.impute.methimpute import MethimputeModel
from methstream.impute.method import FitInput, Fits, HmmMethod
from methstream.impute.options import ImputeOptions
from methstream.runtime import Runtime
from methstream.sites import Sites


class JointMethod(HmmMethod[MethimputeModel]):
    model_class = MethimputeModel
    has_separate_chains: ClassVar[bool] = False

    @classmethod
    def fit(cls, data: FitInput, options: ImputeOptions, runtime: Runtime) -> tuple[Self, Fits]:
        if options.decay is None:
            decays = fit_decays(data.chain, options.contexts, runtime, separate=cls.has_separate_chains)
        else:
            groups = len(GROUPS[options.contexts])
            decays = np.full((groups, groups), options.decay / options.bin_size_to_fit)
        model = MethimputeModel.starting(options.contexts, options.states, options.update, decays)
        fits: Fits = {}
        # Separate chains share no parameter, so each fit leaves the work of the others as it is.
        for name, chain in cls(model).chains(data.chain, runtime).items():
            if chain.covered_count:
                fits[name] = fit = em.fit(model, chain, options.tolerance, options.max_iter, runtime)
                model = fit.model
        return cls(model), fits

    def call(self, chain: Chain, runtime: Runtime, log_likelihoods: list[float]) -> Iterator[Sites]:
        def called(decoded: Decoded) -> Sites:
            return replace(decoded.sites, calls=self.model.calls(decoded))

        return passes.decode(self.model, chain, runtime, called, log_likelihoods)

    def was_fitted_with(self, option: str, value: Any, bin_size: int) -> bool:
        if option == "decay":
            return np.allclose(self.model.decays * bin_size, value)
        return bool(getattr(self.model, option, None) == value)

    def context_pairs(self) -> dict[str, list[int]]:
        names = self.model.groups.names
        pairs = product(range(len(names)), repeat=2)
        return {f"{names[a]}-{names[b]}": [a, b] for a, b in pairs if a == b or not self.has_separate_chains}
