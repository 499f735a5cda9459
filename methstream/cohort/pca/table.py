"""mstats pca: line the samples up, and give their components, correlations and tree."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from methstream.cohort.analyses import MAX_PCA_SAMPLES, PcaOptions
from methstream.cohort.dmr.bins import BinStore
from methstream.cohort.dmr.conversion import non_conversion
from methstream.cohort.pca.duplicates import HiddenNoise
from methstream.cohort.pca.moments import Likeness, Moments
from methstream.cohort.pca.plot import draw_pca
from methstream.cohort.pca.tree import Tree
from methstream.contexts import CG, CLASS_NAMES
from methstream.core import Bytes
from methstream.errors import DataError, UsageError
from methstream.hmm.model import Floats
from methstream.io.output import write_output
from methstream.keys import make_keys
from methstream.runtime import Runtime
from methstream.runtime.block_file import BlockFile
from methstream.sites import Sites
from methstream.summary import Summary, some_names
from methstream.tables.analysis import ResultTable, label_of, needing_contexts, under_same_name
from methstream.tables.binning import is_binned
from methstream.tables.join import SampleJoin
from methstream.tables.merged_cg import with_merged_cg
from methstream.tables.results import Table, Words, as_field, as_tsv
from methstream.tables.sample_styles import SampleStyles
from methstream.tables.samples import Sample, Tables, as_samples, groups_of

_FEWEST_SHARED = 20  # sites with reads in both of two samples
_CHUNK_CELLS = 1 << 17
# Conversion is measured on evenly spaced stretches that hold about this many sites times samples.
_CONVERSION_CELLS, _STRETCH_BASES = 1 << 22, 1 << 13
_LEAST_VARIANCE = 1e-12  # a component of less is rounding
_DOUBTFUL_ERROR = 0.2  # as a share of a sample's mean squared distance
_MOST_TARGETED, _LEAST_TARGET_DEPTH = 0.5, 4  # at that depth, a whole genome's library covers nearly every site


def pca(tables: Tables, options: PcaOptions | None = None, *, runtime: Runtime | None = None) -> "Components":
    """A row for each sample with its principal components. The result also has the correlations and the tree."""
    options, runtime, samples = options or PcaOptions(), runtime or Runtime(), as_samples(tables)
    if not 2 <= len(samples) <= MAX_PCA_SAMPLES:
        raise UsageError(f"pca takes from 2 to {MAX_PCA_SAMPLES:,} samples, not {len(samples):,}")

    def with_files(names: list[str]) -> Components:
        """Nested, so that every file is opened before any table is read."""
        if not names:
            return Components(samples, *_compare(samples, options.context, runtime), options, runtime)
        made = []

        def text() -> Iterator[Bytes]:
            made.append(with_files(names[1:]))
            yield from made[0].text_of(names[0])

        write_output(getattr(options, names[0]), text(), runtime)
        return made[0]

    return with_files([name for name in ("correlations", "distances", "tree") if getattr(options, name)])


def _compare(samples: Sequence[Sample], context: str, runtime: Runtime) -> tuple[Likeness, Table, Summary]:
    """How alike the samples are, and the columns that describe their libraries."""
    rows, hidden = np.zeros(len(samples), np.int64), [HiddenNoise() for _ in samples]
    compared = CLASS_NAMES.index(context)
    # Faint CHH throughout, as in neurons, is told from failed conversion only by the unmethylated CG.
    bins = {kind: BinStore(len(samples), BlockFile(runtime)) for kind in (CG, compared)}

    def counts(number: int, table: Iterable[Sites]) -> Iterator[Sites]:
        chunks = _covered_counts(table, compared)
        if compared == CG:
            chunks = hidden[number].watching(chunks)
        # With the strands added up, tables that differ in that can be compared.
        for sites in with_merged_cg(chunks, label_of(table)):
            rows[number] += np.count_nonzero(sites.context_class == compared)
            yield sites
        if not rows[number]:
            raise DataError(f"{label_of(table)}: no {context} site has reads; leave it out, or give another --context")

    streams = [under_same_name(sample.table, counts(number, sample.table)) for number, sample in enumerate(samples)]
    join = SampleJoin(streams, posteriors=False, may_be_parts=False, max_cells=_CHUNK_CELLS, runtime=runtime)
    moments = Moments(len(samples))
    for chunk in join:
        classes = chunk.context_class
        moments.add(chunk.methylated.T[:, classes == compared], chunk.total.T[:, classes == compared])
        keys, stride = make_keys(chunk.contig, chunk.position), -(-rows.max() * len(samples) // _CONVERSION_CELLS)
        picked = (chunk.position // _STRETCH_BASES + chunk.contig) % stride == 0
        for kind, store in bins.items():
            own = picked & (classes == kind)
            store.add(keys[own], chunk.methylated.T[:, own], chunk.total.T[:, own])
    for store in bins.values():
        store.finish()
    _refuse_strangers(samples, moments, context)
    failed = non_conversion(list(bins.values()), len(samples))
    conversion = 1 - failed.rates if failed.rates.any() else np.full(len(samples), np.nan)
    for number, sample in enumerate(samples):
        if sample.conversion_rate is not None:
            conversion[number], failed.is_poor[number] = sample.conversion_rate, False
    warnings = failed.warnings([sample.name for sample in samples])
    likeness = moments.likeness(np.nan_to_num(1 - conversion), np.array([each.variance() for each in hidden]))
    libraries: Table = {"covered": rows, "mean_depth": moments.reads / rows, "conversion_rate": conversion}
    warnings += _warnings_of_targets([sample.name for sample in samples], libraries)
    return likeness, libraries, join.summary() + Summary(warnings=warnings)


def _warnings_of_targets(names: Sequence[str], libraries: Table) -> list[str]:
    is_targeted = libraries["covered"] < _MOST_TARGETED * libraries["covered"].max()
    targeted = list(compress(names, is_targeted & (libraries["mean_depth"] >= _LEAST_TARGET_DEPTH)))
    if not targeted:
        return []
    return [
        f"{some_names(targeted)}: deep reads at few of the others' sites, as in RRBS, capture or a table filtered by "
        "depth, so a component may show that; give all samples the same targets and filters"
    ]


def _covered_counts(table: Iterable[Sites], compared: int) -> Iterator[Sites]:
    """Of that context and of CG."""
    for sites in needing_contexts(table):
        if is_binned(sites.info):
            raise DataError(f"{label_of(table)}: its rows are bins, whose noise cannot be told; give its cytosines")
        counts = replace(sites, calls=None, multireads=None)
        classes = sites.context_class
        yield counts[((classes == compared) | (classes == CG)) & (sites.total > 0)]


def _refuse_strangers(samples: Sequence[Sample], moments: Moments, context: str) -> None:
    shared = moments.shared_sites
    too_few = (shared < _FEWEST_SHARED).sum(axis=1)
    if too_few.any():
        worst = np.lexsort((shared.diagonal(), -too_few))[0]
        other = min((each for each in range(len(samples)) if each != worst), key=shared[worst].__getitem__)
        raise DataError(
            f"{samples[worst].name} and {samples[other].name} both have reads at only {shared[worst, other]:.0f} "
            f"{context} sites, and a distance needs {_FEWEST_SHARED}; leave out {samples[worst].name}"
        )


def principal_components(squared_distance: Floats) -> tuple[Floats, Floats]:
    """The scores by [component, sample], and each component's share of the variance, by classical scaling.

    Without noise and missing sites, these are the components of the table of levels.
    """
    centred = squared_distance - squared_distance.mean(axis=0)
    variances, axes = np.linalg.eigh(-0.5 * (centred - centred.mean(axis=1, keepdims=True)))
    variances = np.where(variances > _LEAST_VARIANCE, variances, 0)[:0:-1]
    scores = axes.T[:0:-1] * np.sqrt(variances)[:, None]
    farthest = np.abs(scores).round(9).argmax(axis=1)  # on the positive side, since a sign is arbitrary
    scores *= np.sign(scores[np.arange(len(scores)), farthest])[:, None]
    return scores + 0.0, variances / (variances.sum() or 1)


class Components(ResultTable):
    """`correlations` and `distances` are by [sample, sample], in the order of the rows. `newick` is the tree."""

    def __init__(
        self,
        samples: Sequence[Sample],
        likeness: Likeness,
        libraries: Table,
        summary: Summary,
        options: PcaOptions,
        runtime: Runtime,
    ) -> None:
        names, groups = [sample.name for sample in samples], [sample.group for sample in samples]
        scores, self.shares = principal_components(likeness.squared_distance)
        tree = Tree(likeness.squared_distance)
        self.correlations, self.distances = likeness.correlation, np.sqrt(likeness.squared_distance)
        self.newick, self._names = tree.newick(names), names

        table: Table = {"sample": np.array(names)}
        if any(groups):
            table["group"] = np.array([as_field(group or "NA") for group in groups])
        table |= libraries
        shown = range(min(options.components, len(scores)))
        table |= {f"PC{number + 1}": scores[number] for number in shown}
        table |= {f"share_PC{number + 1}": np.full(len(names), self.shares[number]) for number in shown}
        styles = SampleStyles.for_groups(groups_of(samples))
        draw = partial(draw_pca, styles, scores, self.shares, self.correlations, tree, options.context)
        summary += _findings(names, likeness, self.shares[: len(shown)], options.context)
        super().__init__(table, lambda figure, _: draw(figure), summary, runtime)

    def text_of(self, name: str) -> Iterable[Bytes]:
        """The file of the correlations, the distances or the tree."""
        if name == "tree":
            return [os.fsencode(self.newick)]
        columns = {"sample": Words(self._names, np.arange(len(self._names))), "samples": getattr(self, name)}
        return as_tsv([columns], ["sample", *self._names])


def _findings(names: Sequence[str], likeness: Likeness, shares: Floats, context: str) -> Summary:
    listed = ", ".join(f"PC{number} {share:.1%}" for number, share in enumerate(shares, 1))
    summary = Summary([f"shares of the variance in {context}: {listed}"])
    summary.figures |= {f"share_pc{number}": float(share) for number, share in enumerate(shares, 1)}
    typical = likeness.squared_distance.sum(axis=1) / (len(names) - 1)
    if doubtful := list(compress(names, likeness.error > _DOUBTFUL_ERROR * typical)):
        some = some_names(doubtful)
        summary.warnings.append(f"{some}: too few reads for differences this small, so the placing is rough")
    return summary
