"""A cohort's counts on one list of sites, on disk, so that any block of any sample can be read alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from methstream.hmm.model import Chain
from methstream.runtime.site_store import SiteStore, Stored
from methstream.sites import Contigs, Sites, StreamInfo

MOST_UNIT_READS = 255  # as other samples see it; deeper counts are scaled down
_OFFSET_BYTES = 8


class Block(NamedTuple):
    """Its bytes are the offsets of the samples' pages, then each sample's counts by unit, and then those pages."""

    start: int
    end: int
    sites: int
    units: list[int]  # by class


@dataclass(frozen=True)
class Panel:
    """A sample has every site of the cohort in the contexts that its table lists."""

    store: SiteStore
    contigs: Contigs
    blocks: list[Block]
    infos: list[StreamInfo]  # by sample
    lists: NDArray[np.bool_]  # [sample, class]

    @property
    def size(self) -> int:
        return len(self.infos)

    @property
    def pooled(self) -> int:
        """The number of a further sample, which has all reads added up."""
        return self.size

    @property
    def site_count(self) -> int:
        return sum(block.sites for block in self.blocks)

    def close(self) -> None:
        self.store.file.close()

    def sites(self, sample: int, block: int, most: int | None = None) -> Sites:
        place = self.store.file.read(self.blocks[block].start + sample * _OFFSET_BYTES, _OFFSET_BYTES)
        info = StreamInfo() if sample == self.pooled else self.infos[sample]
        first_page = Stored(int(np.frombuffer(place, "<i8")[0]), False, self.contigs, info, False)
        pages = list(self.store.pages(first_page))
        if not pages:
            return Sites.empty(self.contigs, 0, info=info)
        return (pages[0] if len(pages) == 1 else Sites.join(pages))[:most]

    def chain(self, sample: int, blocks: Sequence[int]) -> Chain:
        """Its `sources` index `blocks`."""

        def read(index: int, most: int | None = None) -> Sites:
            return self.sites(sample, blocks[index], most)

        return Chain(([read(index)] for index in range(len(blocks))), read)

    def unit_counts(self, samples: Iterable[int], block: int, context_class: int) -> NDArray[np.uint8]:
        """[methylated or total, sample, unit]."""
        start, _, _, units = self.blocks[block]
        start += (self.size + 1) * _OFFSET_BYTES + 2 * sum(units[:context_class])
        size = units[context_class]
        rows = [self.store.file.read(start + sample * 2 * sum(units), 2 * size) for sample in samples]
        return np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), 2, size).transpose(1, 0, 2)
