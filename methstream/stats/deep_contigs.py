"""Short, unmethylated contigs far deeper than the genome, such as a chloroplast. They lower any weighted level.

They are known only once the whole table is read, so what they added to the sums is taken out again.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from methstream.impute.regional.gaps import poisson_mean
from methstream.sites import Sites
from methstream.stats.analyses import GenomeOptions
from methstream.stats.sums import Sums
from methstream.summary import Summary, some_names

_LONGEST = 1_000_000  # in bases; few mitochondria are longer
_LEAST_SHARE = 0.01  # of the reads
_TIMES_AS_DEEP = 10
_UNMETHYLATED, _OF_THE_REST = 0.04, 0.75  # it is under this level or, if conversion is poor, this share of the rest's
_LEAST_COVERED = 100_000  # sites in the rest, so that a panel of amplicons is not taken for a genome
# The squared mean root of the depths over their mean, which is about the share of the covered sites that are deep.
_LEAST_EVENNESS = 1 / 3  # a scaffold with a capture's target has less; a chloroplast with nuclear copies has more
_CANDIDATE_BYTES = 16 << 20  # each has sums of its own; if they need more, those with the most reads are kept


@dataclass
class _Contig:
    name: str
    sums: list[Sums]  # all that came before it, and once it has ended, its own
    reads: int = 0
    methylated: int = 0
    covered: int = 0
    roots: int = 0  # the sum of the depths' square roots, each rounded
    last_position: int = 0


class DeepContigs:
    def __init__(self, sums: Sequence[Sums], options: GenomeOptions) -> None:
        self._sums, self._options = sums, options
        self._reads = self._methylated = self._covered = 0
        self._open: _Contig | None = None
        self._candidates: list[_Contig] = []
        self._most_candidates = max(_CANDIDATE_BYTES // max(sum(each.nbytes for each in sums), 1), 2)
        self.names: list[str] = []  # of the deep contigs, once the table is read
        self.share = 0.0  # theirs, of the reads

    def watching(self, chunks: Iterable[Sites]) -> Iterator[Sites]:
        """The same sites. Add each chunk to the sums before asking for the next."""
        for sites in chunks:
            yield from [sites] if self._options.keep_deep_contigs or not len(sites) else self._cut(sites)
        self._close()
        self._take_out()

    def summary(self) -> Summary:
        if not self.names:
            return Summary()
        warning = (
            f"left out {some_names(self.names)}, with {self.share:.0%} of the reads, for being short, "
            f"unmethylated and over {_TIMES_AS_DEEP} times as deep as the genome, like an organelle; "
            "--keep-deep-contigs counts all"
        )
        return Summary(figures={"deep_contigs": ",".join(self.names)}, warnings=[warning])

    def without(self, sites: Sites) -> Sites:
        """Once the table is read."""
        return sites[~np.isin(sites.contig, _numbers(sites, self.names))]

    def _cut(self, sites: Sites) -> Iterator[Sites]:
        """So that a contig which may be deep shares no chunk with another."""
        edges = sites.contig_runs()
        in_genome = ~np.isin(sites.contig[edges[:-1]], _numbers(sites, self._options.control))
        columns = sites.total, sites.methylated, sites.total > 0
        reads, methylated, covered = (np.add.reduceat(each, edges[:-1], dtype=np.int64) * in_genome for each in columns)
        self._methylated += int(methylated.sum())
        self._reads += int(reads.sum())
        self._covered += int(covered.sum())
        may_be_deep = reads > _LEAST_SHARE * self._reads
        may_be_deep[[0, -1]] = True  # they may go on in other chunks
        done = 0
        for run in np.flatnonzero(may_be_deep):
            start, end = edges[run : run + 2]
            name = sites.contigs.names[sites.contig[start]]
            if not self._open or self._open.name != name:
                self._close()
                if done < start:
                    yield sites[done:start]
                self._open = _Contig(name, [sums.copy() for sums in self._sums])
            self._open.reads += int(reads[run])
            self._open.methylated += int(methylated[run])
            self._open.covered += int(covered[run])
            self._open.last_position, done = int(sites.position[end - 1]), end
            if self._open.last_position <= _LONGEST:
                self._open.roots += int(np.sqrt(sites.total[start:end], dtype=np.float32).round().sum(dtype=np.float64))
            yield sites[start:end]

    def _close(self) -> None:
        contig, self._open = self._open, None
        if not contig or contig.last_position > _LONGEST or contig.reads <= _LEAST_SHARE * self._reads:
            return
        if contig.roots**2 >= _LEAST_EVENNESS * contig.reads * contig.covered:
            contig.sums = [after - before for after, before in zip(self._sums, contig.sums, strict=True)]
            others = (each for each in self._candidates if each.reads > _LEAST_SHARE * self._reads)
            self._candidates = sorted([*others, contig], key=lambda each: -each.reads)[: self._most_candidates]

    def _take_out(self) -> None:
        """The deepest first, since it raises the depth that the others are held against."""
        reads, methylated, covered = self._reads, self._methylated, self._covered
        for contig in sorted(self._candidates, key=lambda each: -each.reads / each.covered):
            other_reads, other_covered = reads - contig.reads, covered - contig.covered
            if contig.reads <= _LEAST_SHARE * self._reads or other_covered < _LEAST_COVERED:
                continue
            other_level = (methylated - contig.methylated) / other_reads
            if contig.methylated > max(_UNMETHYLATED, _OF_THE_REST * other_level) * contig.reads:
                continue
            if poisson_mean(contig.reads / contig.covered) > _TIMES_AS_DEEP * poisson_mean(other_reads / other_covered):
                reads, methylated, covered = other_reads, methylated - contig.methylated, other_covered
                self.names.append(contig.name)
                self.share = 1 - reads / self._reads
                for sums, own in zip(self._sums, contig.sums, strict=True):
                    sums -= own


def _numbers(sites: Sites, names: Iterable[str]) -> list[int]:
    return [number for number in map(sites.contigs.find, names) if number is not None]
