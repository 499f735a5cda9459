"""A cohort whose samples are fitted: it gives the evidence for any block of any sample."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from methstream.cohort.calling.evidence import Evidence, Sample, gather
from methstream.cohort.calling.kinship import Relatives
from methstream.cohort.calling.levels import Expectations, decode_block, log_likelihoods, softmax
from methstream.cohort.calling.pool import Pool
from methstream.cohort.calling.units import Indexes, Singles, Units
from methstream.contexts import CHH
from methstream.hmm.model import Decoded
from methstream.impute.regional.model import RegionalModel
from methstream.sites import Sites


@dataclass(frozen=True)
class SampleBlock:
    """The sites of one context in one block of one sample."""

    context_class: int
    rows: Indexes  # among the sample's sites in the block
    units: Units
    evidence: Evidence
    reads: Singles  # [site]: the sample's own
    likelihoods: Singles  # [level, site], of those reads
    others_depth: Singles  # [site]: the others' reads there and around it


def without_caches(model: RegionalModel) -> RegionalModel:
    """A copy. The tables that a model makes as it is used are several times its size."""
    return replace(model, switching=replace(model.switching))


class Cohort:
    def __init__(self, pool: Pool, models: list[RegionalModel], relatives: dict[int, list[Relatives]]) -> None:
        """`relatives` are those of each sample, in each class of context that samples share."""
        self.panel, self.pool, self._models = pool.panel, pool, models
        self.classes, self.relatives = list(relatives), relatives

    def close(self) -> None:
        self.pool.close()
        self.panel.close()

    def model(self, sample: int) -> RegionalModel:
        return without_caches(self._models[sample])

    def nearest(self, sample: int) -> list[tuple[int, float]]:
        """Samples, and the root mean square of their differences in level, in the first context that tells."""
        for by_sample in self.relatives.values():
            relatives = by_sample[sample]
            if len(relatives.nearest):
                distances = np.sqrt(relatives.nearest_distances.clip(min=0))
                return list(zip(relatives.nearest.tolist(), distances.tolist(), strict=True))
        return []

    def sharing_reads(self, sample: int) -> list[int]:
        """The samples that have some of the same reads, in any context."""
        return sorted({int(other) for each in self.relatives.values() for other in each[sample].sharing_reads})

    def blocks(
        self, sample: int, model: RegionalModel, block: int, decoded: Decoded, hidden_strand: int | None = None
    ) -> Iterator[SampleBlock]:
        """Each context that the sample shares. No evidence rests on its reads of the `hidden_strand`."""
        sites, by_class = decoded.sites, self.pool.read(block)
        whole = seen = Expectations(model, decoded)
        if hidden_strand is not None:
            is_hidden = sites.strand == hidden_strand
            seen = Expectations(model, decode_block(model, _only(sites, ~is_hidden)))
            by_class = self.pool.without(block, by_class, _only(sites, is_hidden))
        for code in self.classes:
            pooled = by_class[code]
            if code not in model.classes or not self.panel.lists[sample, code] or not len(pooled.units):
                continue
            if len(self.relatives[code][sample].sharing_reads):
                continue
            rows = np.flatnonzero(sites.context_class == code)
            tie = 0.0 if code == CHH else float(model.ties[code])
            described = Sample(sample, model.non_conversion, tie, self.relatives[code][sample])
            expected = seen.of_class(code, pooled.units)
            reads = expected.counts if seen is whole else whole.of_class(code, pooled.units).counts
            counts = np.array([sites.methylated[rows], sites.total[rows]], np.float32)
            evidence, depth = gather(described, expected, counts, pooled, self.pool, block, code)
            likelihoods = softmax(log_likelihoods(reads, model.non_conversion))
            yield SampleBlock(code, rows, pooled.units, evidence, reads[1], likelihoods, depth)


def _only(sites: Sites, kept: np.ndarray) -> Sites:
    """The other sites lose their reads."""
    return replace(sites, methylated=sites.methylated * kept, total=sites.total * kept)
