"""Hold the accelerated fit of --method joint to plain Baum-Welch, run as METHimpute runs it.

usage: python -m bench.em_fit TABLE
"""

import sys

import numpy as np

from methstream.hmm import passes
from methstream.impute.joint import JointMethod
from methstream.impute.methimpute import MethimputeModel
from methstream.impute.method import FitInput
from methstream.impute.options import ImputeOptions
from methstream.impute.stored_chain import StoredChain
from methstream.runtime import Runtime, default_threads
from methstream.tables.reader import read_table

RUNS = [ImputeOptions("joint", decay=100), ImputeOptions("joint", "three", 3, "constrained", 100)]


def plain_em(model: MethimputeModel, stored: StoredChain, runtime: Runtime) -> tuple[MethimputeModel, int]:
    """The model at which a pass gains less than 1, and the number of passes."""
    likelihoods = [-np.inf]
    while True:
        tally, likelihood = passes.expect(model, stored, runtime)
        if likelihood - likelihoods[-1] < 1:
            return model, len(likelihoods)
        model, likelihoods = model.maximised(tally), [*likelihoods, likelihood]


def main(table: str) -> None:
    runtime = Runtime(default_threads())
    stored = StoredChain(read_table(table, runtime), runtime)
    print("states\tpasses\tplain_passes\tlog_likelihood_over_plain\tsame_status\tlevel_within_0.005")
    for options in RUNS:
        ours, fits = JointMethod.fit(FitInput(stored, None, table), options, runtime)
        our_passes = sum(step.sites == stored.site_count for fit in fits.values() for step in fit.history)
        start = MethimputeModel.starting(
            options.contexts, options.states, options.update, np.full((3, 3), options.decay)
        )
        plain, plain_passes = plain_em(start, stored, runtime)
        our_likelihoods: list[float] = []
        plain_likelihoods: list[float] = []
        same = close = 0
        streams = (
            ours.call(stored, runtime, our_likelihoods),
            JointMethod(plain).call(stored, runtime, plain_likelihoods),
        )
        for first, second in zip(*streams, strict=True):
            assert first.calls and second.calls
            same += int((first.calls.status == second.calls.status).sum())
            close += int((abs(first.calls.level - second.calls.level) <= 0.005).sum())
        gain = sum(our_likelihoods) - sum(plain_likelihoods)
        shares = f"{same / stored.site_count:.3%}", f"{close / stored.site_count:.3%}"
        print(options.states, our_passes, plain_passes, f"{gain:+.1f}", *shares, sep="\t")


if __name__ == "__main__":
    main(sys.argv[1])
