"""The table of scoring methods."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from methstream.rescue import bam_abs, bayes
from methstream.rescue.options import DEFAULT_MIN_POSTERIOR, RescueOptions
from methstream.rescue.scorer import Scores, ScoringInput


@dataclass(frozen=True)
class ScoringMethod:
    """A scorer, and what a read's best place needs to be chosen."""

    score: Callable[[ScoringInput], Scores]
    min_posterior: float
    min_lead: float = 0  # over the second best, as a natural log


def scoring_method(options: RescueOptions) -> ScoringMethod:
    methods = {
        "bayes": ScoringMethod(bayes.score, DEFAULT_MIN_POSTERIOR),
        "bam-abs": ScoringMethod(partial(bam_abs.score, options=options), 0, options.cutoff * math.log(10)),
    }
    method = methods[options.method]
    return method if options.min_posterior is None else replace(method, min_posterior=options.min_posterior)
