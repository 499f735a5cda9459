"""Counts in, a methylome out: store the sites, fit or load a model, and call them."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES, METHYLATED
from methstream.errors import DataError, UsageError
from methstream.hmm.chains import on_contigs, reads_by_class
from methstream.hmm.model import Chain
from methstream.impute import binomial, diagnosis
from methstream.impute.bins import at_first_base, binned
from methstream.impute.methimpute import MethimputeModel
from methstream.impute.methods import Method, fit_method
from methstream.impute.options import ImputeOptions, flag
from methstream.impute.outcome import Outcome
from methstream.impute.saved import SavedModel, load_model
from methstream.impute.stored_chain import StoredChain
from methstream.io.output import atomic_file
from methstream.runtime import Runtime
from methstream.sites import Contigs, Sites

_LEAST_NON_CONVERSION = 1e-9


@dataclass(frozen=True)
class Imputation:
    """Sites that are ready to be called. Positions count bins until `finished` has seen them."""

    stored: StoredChain
    method: Method | None  # None for the binomial test
    outcome: Outcome
    runtime: Runtime

    def calls(self) -> Iterator[Sites]:
        if self.method:
            return self.method.call(self.stored, self.runtime, self.outcome.block_log_likelihoods)
        rate = max(1 - (self.outcome.conversion_rate or 1), _LEAST_NON_CONVERSION)
        return binomial.binomial_calls(self.stored, rate, binomial.NEIGHBOURHOOD // self.outcome.bin_size, self.runtime)

    @contextmanager
    def finishing(self) -> Iterator[Callable[[Sites], Sites]]:
        """Yield a function that counts a called block, and gives it its positions in bases."""
        with self.runtime.progress("calling", self.stored.site_count, "site") as advance:

            def finished(sites: Sites) -> Sites:
                assert sites.calls
                self.outcome.methylated += int(np.count_nonzero(sites.calls.status == METHYLATED))
                advance(len(sites))
                return at_first_base(sites, self.outcome.bin_size)

            yield finished


def impute(
    chunks: Iterable[Sites],
    options: ImputeOptions,
    runtime: Runtime,
    outcome: Outcome | None = None,
    label: str = "the table",
) -> Generator[Sites, None, None]:
    """The same sites with their calls. All of `chunks` is read before the first comes out. Errors name `label`."""
    with (
        prepared(chunks, options, runtime, outcome or Outcome(), label) as imputation,
        imputation.finishing() as finished,
    ):
        for sites in map(finished, imputation.calls()):
            for start in range(0, len(sites), runtime.chunk_sites):
                yield sites[start : start + runtime.chunk_sites]


@contextmanager
def prepared(
    chunks: Iterable[Sites], options: ImputeOptions, runtime: Runtime, outcome: Outcome, label: str
) -> Iterator[Imputation]:
    """A model that is to be saved takes its name only if the block ends without error."""
    with ExitStack() as stack:
        saved = _loaded(options.model, options) if options.model else None
        model_file = stack.enter_context(atomic_file(options.save_model)) if options.save_model else None
        outcome.method = saved.method.name if saved else options.method_to_fit
        outcome.bin_size = size = saved.bin_size if saved else options.bin_size
        stored = stack.enter_context(StoredChain.of(binned(chunks, size) if size > 1 else chunks, runtime))
        outcome.sites, outcome.covered, outcome.spool_bytes = stored.site_count, stored.covered_count, stored.size
        if not stored.covered_count:
            raise DataError(f"{label}: no coverage: none of its {outcome.sites:,} cytosines has a read to call from")

        controls = _named(stored.contigs, options.control, "--control", label)
        if options.control:
            _measure_controls(on_contigs(stored, controls, runtime), outcome, runtime)
        if not saved:
            chosen = _named(stored.contigs, options.fit_on, "--fit-on", label) if options.fit_on else True
            genome = on_contigs(stored, chosen & ~controls, runtime)
            if outcome.method == "binomial":
                outcome.conversion_rate = _conversion_to_test(genome, options, outcome, runtime, label)
                yield Imputation(stored, None, outcome, runtime)
                return
            saved = _fitted(genome, options, outcome, runtime, label)
        if options.model or options.fit_on:
            _warn_of_unfitted_contexts(saved, stored, outcome, runtime)
        if model_file:
            model_file.write(saved.as_bytes())
        outcome.conversion_rate = saved.method.model.conversion
        outcome.over_conversion_rate = saved.method.model.over_conversion
        yield Imputation(stored, saved.method, outcome, runtime)


def _loaded(path: str | os.PathLike[str], options: ImputeOptions) -> SavedModel:
    saved = load_model(path)
    model, default = saved.method.model, ImputeOptions()
    settled = {name: getattr(default, name) for name in ("contexts", "states", "update", "decay")}
    settled |= {"method": saved.method.name, "bin_size": saved.bin_size}
    if isinstance(model, MethimputeModel):
        settled |= {"contexts": model.contexts, "states": model.states, "update": model.update}
        if options.decay and np.allclose(model.decays * saved.bin_size, options.decay):
            settled["decay"] = options.decay
    for name, value in settled.items():
        if getattr(options, name) not in (value, getattr(default, name)):
            raise UsageError(
                f"{os.fspath(path)}: the model was fitted with another {flag(name)}; leave that option out"
            )
    return saved


def _named(contigs: Contigs, names: Sequence[str], option: str, label: str) -> NDArray[np.bool_]:
    chosen = np.zeros(len(contigs), np.bool_)
    for name in names:
        if (index := contigs.find(name)) is None:
            raise DataError(f"{label}: no contig is named {name}, as {option} asks; it has {contigs.spellings()}")
        chosen[index] = True
    return chosen


def _measure_controls(controls: Chain, outcome: Outcome, runtime: Runtime) -> None:
    methylated, total = reads_by_class(controls, runtime).sum(axis=1)
    outcome.control_reads = int(total)
    if total:
        outcome.control_conversion_rate = float(1 - methylated / total)
    else:
        outcome.warnings.append("the --control contigs have no reads, so they give no conversion rate")


def _fitted(genome: Chain, options: ImputeOptions, outcome: Outcome, runtime: Runtime, label: str) -> SavedModel:
    if not genome.covered_count:
        raise DataError(f"{label}: no coverage on the contigs left to fit; change --fit-on or --control")
    method, outcome.fits = fit_method(genome, options, runtime)
    if not all(fit.converged for fit in outcome.fits.values()):
        outcome.warnings.append(f"the fit had not converged at --max-iter {options.max_iter}")
    # These two cost a pass each, which most runs do not need.
    contexts = _contexts_with_reads(genome, runtime) if options.save_model or options.fit_on else []
    emissions = diagnosis.emissions(method, genome, runtime) if options.save_model else []
    return SavedModel(method, options.bin_size, outcome.fits, contexts, emissions)


def _conversion_to_test(genome: Chain, options: ImputeOptions, outcome: Outcome, runtime: Runtime, label: str) -> float:
    """The user's rate, or the controls', or that of the paper's model in the first context that has reads."""
    if rate := options.conversion_rate or outcome.control_conversion_rate:
        return rate
    joint = replace(options, method="joint")
    model = _fitted(genome, joint, Outcome(), runtime, label).method.model
    assert isinstance(model, MethimputeModel)
    return model.conversion or 1 - float(model.rates[CLASS_NAMES.index(_contexts_with_reads(genome, runtime)[0]), 0])


def _contexts_with_reads(chain: Chain, runtime: Runtime) -> list[str]:
    return [name for name, total in zip(CLASS_NAMES, reads_by_class(chain, runtime)[1], strict=True) if total]


def _warn_of_unfitted_contexts(saved: SavedModel, chain: Chain, outcome: Outcome, runtime: Runtime) -> None:
    if len(saved.fitted_contexts) < len(CLASS_NAMES):
        unfitted = [name for name in _contexts_with_reads(chain, runtime) if name not in saved.fitted_contexts]
        if unfitted:
            outcome.warnings.append(f"the fit saw no reads in {' or '.join(unfitted)}, so calls there rest on a guess")
