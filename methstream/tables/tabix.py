"""The index of a BGZF table."""

from collections.abc import Iterable, Iterator

from methstream.errors import DataError
from methstream.sites import Sites
from methstream.tables.formats import OutputFormat

_TBI_BASES = 1 << 29  # what the fixed bins of a TBI span


class TabixIndexer:
    """Writes a TBI, which every tool reads, unless the sites that it has watched need a CSI."""

    def __init__(self, output: OutputFormat) -> None:
        self._output = output
        self._needs_csi = False

    def watch(self, sites: Sites) -> Sites:
        self._needs_csi |= bool(sites.ends().max(initial=0) > _TBI_BASES)
        return sites

    def watching(self, chunks: Iterable[Sites]) -> Iterator[Sites]:
        return map(self.watch, chunks)

    def suffix(self) -> str:
        return ".csi" if self._needs_csi else ".tbi"

    def __call__(self, data: str, index: str) -> None:
        import pysam

        output, fields = self._output, self._output.columns.split(" ")
        try:
            pysam.tabix_index(
                data,
                index=index,
                force=True,
                csi=self._needs_csi,
                seq_col=fields.index("contig"),
                start_col=fields.index("position"),
                end_col=fields.index("end" if output.zero_based else "position"),
                zerobased=output.zero_based,
                line_skip=int(bool(output.header)),
            )
        except OSError as error:
            raise DataError("cannot write the index; is the disk full?") from error
