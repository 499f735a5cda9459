"""Counts in, a methylome out: store the sites, fit or load a model, and call them."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES, METHYLATED, STATUS_NAMES, UNDEFINED
from methstream.errors import DataError, UsageError
from methstream.hmm.chains import contexts_with_reads, on_contigs, reads_by_class
from methstream.hmm.keys_ahead import KeysAhead
from methstream.hmm.model import Chain
from methstream.impute.bins import at_first_base, binned
from methstream.impute.controls import refuse_methylated_control
from methstream.impute.gpc import gpc_warnings
from methstream.impute.method import FitInput, Labelled, Method, method_class
from methstream.impute.off_target import doubt_off_target
from methstream.impute.options import ImputeOptions
from methstream.impute.outcome import Outcome
from methstream.impute.stored_chain import StoredChain
from methstream.io.output import atomic_file
from methstream.runtime import Runtime
from methstream.sites import Contigs, Sites

if TYPE_CHECKING:
    from methstream.impute.multireads.calling import WithMultireads


def impute(
    chunks: Iterable[Sites],
    options: ImputeOptions,
    runtime: Runtime,
    outcome: Outcome | None = None,
    label: str = "the table",
) -> Generator[Sites, None, None]:
    """The same sites with their calls. All of `chunks` is read before the first comes out. Errors name `label`."""
    with closing(called_blocks(chunks, options, runtime, outcome or Outcome(), label, by="status")) as blocks:
        for sites, _, _ in blocks:
            if len(sites) <= runtime.chunk_sites:
                yield sites
                continue
            for start in range(0, len(sites), runtime.chunk_sites):
                yield sites[start : start + runtime.chunk_sites]


def called_blocks(
    chunks: Iterable[Sites], options: ImputeOptions, runtime: Runtime, outcome: Outcome, label: str, by: str | None
) -> Generator[Labelled, None, None]:
    """Labelled `by` "status", "region" or the method's own choice. A model is saved only after the last block."""
    with ExitStack() as stack:
        if options.model or options.save_model:
            from methstream.impute.saved import SavedModel, load_for_options
        saved = load_for_options(options.model, options) if options.model else None
        model_file = stack.enter_context(atomic_file(options.save_model)) if options.save_model else None
        outcome.method = saved.method_name if saved else options.method_to_fit
        outcome.bin_size = size = saved.bin_size if saved else options.bin_size_to_fit
        imported = runtime.start(method_class, outcome.method)  # while the table is read
        stored = stack.enter_context(closing(StoredChain(binned(chunks, size) if size > 1 else chunks, runtime)))
        outcome.sites, outcome.covered, outcome.spool_bytes = stored.site_count, stored.covered_count, stored.size
        if not stored.covered_count:
            raise DataError(f"{label}: {_why_uncovered(stored)}")
        outcome.warnings += gpc_warnings(stored)

        controls = _named(stored.contigs, options.control, "--control", label)
        if options.control:
            _measure_controls(stored, controls, outcome, runtime)
        chosen = _named(stored.contigs, options.fit_on, "--fit-on", label) if options.fit_on else True
        to_fit = on_contigs(stored, chosen & ~controls, runtime)
        ahead = None if _has_multiread_columns(stored) else KeysAhead(stored)  # their tables take its memory
        data = FitInput(to_fit, outcome.control_conversion_rate, label, outcome.control_reads, ahead)
        method: Method
        if saved:
            method = saved.method.for_sample(data, options)
            _warn_of_unfitted_contexts(saved.fitted_contexts, stored, outcome, runtime)
        else:
            fitted, outcome.fits = imported().fit(data, options, runtime)
            method = fitted
            if not all(fit.converged or fit.on_budget for fit in outcome.fits.values()):
                outcome.warnings.append(f"the fit had not converged at --max-iter {options.max_iter}")
            if options.fit_on and outcome.fits:
                _warn_of_unfitted_contexts(contexts_with_reads(data.chain, runtime), stored, outcome, runtime)
            if model_file:
                saved = SavedModel.of(fitted, outcome.fits, data.chain, options, runtime)
        if model_file and saved:
            model_file.write(saved.as_bytes())
        outcome.is_rate_given = options.conversion_rate is not None
        outcome.conversion_rate, outcome.over_conversion_rate = method.conversion_rates()
        gap_on_target = method.gap_on_target(stored)
        with runtime.progress("calling", stored.site_count, "site") as advance:
            for called, names, labels in _labelled(method, stored, by, outcome, runtime):
                sites = at_first_base(called, size)
                if gap_on_target:
                    outcome.off_target += doubt_off_target(sites, gap_on_target)
                    labels = np.where(sites.columns()["status"] == UNDEFINED, len(names), labels)
                    names = [*names, STATUS_NAMES[UNDEFINED]]
                outcome.methylated += int(np.count_nonzero(sites.columns()["status"] == METHYLATED))
                advance(len(sites))
                yield sites, names, labels
        outcome.warn_of_off_target()


def _labelled(method: Method, chain: Chain, by: str | None, outcome: Outcome, runtime: Runtime) -> Iterator[Labelled]:
    caller = _caller(method, chain, outcome, runtime)
    if by != "status" and (regions := caller.call_regions(chain, runtime, outcome.block_log_likelihoods)):
        return regions
    if by == "region":
        raise UsageError("--segment-by region needs --method regional")
    called = caller.call(chain, runtime, outcome.block_log_likelihoods)
    return ((sites, STATUS_NAMES, sites.columns()["status"]) for sites in called)


def _caller(method: Method, chain: Chain, outcome: Outcome, runtime: Runtime) -> "Method | WithMultireads":
    if not _has_multiread_columns(chain):
        return method
    from methstream.impute.multireads.calling import using_multireads

    return using_multireads(method, chain, outcome, runtime)


def _has_multiread_columns(chain: Chain) -> bool:
    return chain.read(0, 1).sites.multireads is not None


def _why_uncovered(chain: Chain) -> str:
    if len(chain) and _has_multiread_columns(chain):
        multireads = (chain.read(index).sites.columns()["multi_total"] for index in range(len(chain)))
        if any(totals.any() for totals in multireads):
            return "all its reads are multireads, and calls need some unique reads too; count more of the genome"
    return f"no coverage: none of its {chain.site_count:,} cytosines has a read to call from"


def _named(contigs: Contigs, names: Sequence[str], option: str, label: str) -> NDArray[np.bool_]:
    chosen = np.zeros(len(contigs), np.bool_)
    for name in names:
        if (index := contigs.find(name)) is None:
            raise DataError(f"{label}: no contig is named {name}, as {option} asks; it has {contigs.spellings()}")
        chosen[index] = True
    return chosen


def _measure_controls(stored: StoredChain, is_control: NDArray[np.bool_], outcome: Outcome, runtime: Runtime) -> None:
    controls, reads = on_contigs(stored, is_control, runtime), np.zeros(2)
    for number in np.flatnonzero(is_control):
        own = reads_by_class(on_contigs(controls, np.arange(len(is_control)) == number, runtime), runtime)
        refuse_methylated_control(stored.contigs.names[number], *own)
        reads += own.sum(axis=1)
    methylated, total = reads
    outcome.control_reads = int(total)
    if total:
        outcome.control_conversion_rate = float(1 - methylated / total)
    else:
        outcome.warnings.append("the --control contigs have no reads, so they give no conversion rate")


def _warn_of_unfitted_contexts(fitted: list[str], chain: Chain, outcome: Outcome, runtime: Runtime) -> None:
    if len(fitted) < len(CLASS_NAMES):  # or the pass over the chain can be spared
        unfitted = [name for name in contexts_with_reads(chain, runtime) if name not in fitted]
        if unfitted:
            outcome.warnings.append(f"the fit saw no reads in {' or '.join(unfitted)}, so calls there rest on a guess")
