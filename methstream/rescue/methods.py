"""The table of scoring methods."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from methstream.rescue import bam_abs, bayes
from methstream.rescue.options import RescueOptions
from methstream.rescue.scorer import Scores, ScoringInput


@dataclass(frozen=True)
class ScoringMethod:
    """A scorer, and what a read's best place needs to be chosen."""

    score: Callable[[ScoringInput], Scores]
    min_posterior: float
    min_lead: float = 0  # over the second best, as a natural log


def scoring_method(options: RescueOptions) -> ScoringMethod:
    needed = options.posterior_needed
    methods = {
        "bayes": ScoringMethod(bayes.score, needed),
        "bam-abs": ScoringMethod(partial(bam_abs.score, options=options), needed, options.cutoff * math.log(10)),
    }
    return methods[options.method]
