"""What every analysis takes and gives: streams of sites, and a result to write, plot or hand to pandas."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from methstream.core import Bytes
from methstream.errors import DataError, UsageError
from methstream.io.figures import plot_file
from methstream.io.output import write_output
from methstream.io.plot_options import PlotOptions
from methstream.runtime import Runtime
from methstream.sites import Contigs, Sites
from methstream.summary import Summary
from methstream.tables.plotting import Figure
from methstream.tables.results import NO_INTEGER, Column, Columns, Table, Words, as_field, as_tsv
from methstream.tables.tally import TableTally

if TYPE_CHECKING:
    from pandas import DataFrame

Path = str | os.PathLike[str]
_Batches = Callable[["Figure | None"], Iterator[Columns]]  # yields the rows, then draws on the figure if there is one


class SiteStream(Iterator[Sites]):
    """Chunks that can be read once. Where a used generator would give no sites, this raises an error."""

    def __init__(self, chunks: Iterator[Sites]) -> None:
        self._chunks = chunks
        self._ended = False

    def __next__(self) -> Sites:
        if self._ended:
            raise UsageError("this stream has been read to its end or closed, and can be read once; make it again")
        self._ended = True  # stays so at the end, and after an error
        sites = next(self._chunks)
        self._ended = False
        return sites

    def __iter__(self) -> Iterator[Sites]:
        """The chunks that are left. Unlike the stream, this iterator may be asked again at its end, as islice does."""
        while (sites := next(self, None)) is not None:
            yield sites

    def close(self) -> None:
        """Let go of the input before its end."""
        self._ended = True
        if isinstance(self._chunks, Generator):
            self._chunks.close()


class TableFile(SiteStream):
    """A stream that knows its file, for messages and names."""

    def __init__(self, path: str, chunks: Iterator[Sites], tally: TableTally, region: str | None = None) -> None:
        super().__init__(chunks)
        self.path, self.tally, self.region = path, tally, region


def label_of(sites: Iterable[Sites]) -> str:
    if not isinstance(sites, TableFile):
        return "the table"
    return "stdin" if sites.path == "-" else sites.path


def refuse_path(table: object) -> None:
    if isinstance(table, str | os.PathLike):
        raise UsageError(f"{os.fspath(table)} is a path; give tables as read_table returns them")


def under_same_name(table: Iterable[Sites], chunks: Iterator[Sites]) -> Iterable[Sites]:
    """Chunks that are made from a table's, and that messages name after its file."""
    refuse_path(table)
    return TableFile(table.path, chunks, table.tally, table.region) if isinstance(table, TableFile) else chunks


def needing_contexts(table: Iterable[Sites]) -> Iterable[Sites]:
    """The same table, refused at its first chunk if it gives no contexts."""

    def checked() -> Iterator[Sites]:
        for sites in table:
            if not sites.info.contexts_known:
                raise DataError(f"{label_of(table)}: it gives no contexts; give its reference with -T")
            yield sites

    return under_same_name(table, checked())


def sites_frame(chunks: Iterable[Sites]) -> "DataFrame":
    """All the rows in memory."""
    return Sites.join(list(chunks) or [Sites.empty(Contigs(), 0)]).to_pandas()


def distinct_names(paths: list[str], shorten: Callable[[str], str]) -> list[str]:
    """The short names if they differ, else the paths, else the paths with numbers."""
    for choice in (list(map(shorten, paths)), paths):
        names = list(map(as_field, choice))
        if len(set(names)) == len(paths):
            return names
    return [as_field(f"{path}.{number}") for number, path in enumerate(paths, 1)]


def file_stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path).removesuffix(".gz"))[0]


def tapped(chunks: Iterable[Sites], add: Callable[[Sites], None]) -> Iterator[Sites]:
    """The same chunks, each shown to an accumulator on its way."""
    for sites in chunks:
        add(sites)
        yield sites


class Result:
    """What an analysis gives. Its summary is complete once it has been read to its end."""

    def __init__(self, summary: Summary | None, runtime: Runtime | None) -> None:
        self._summary, self._runtime = summary or Summary(), runtime or Runtime()

    def summary(self) -> Summary:
        return self._summary

    def text(self, figure: "Figure | None" = None) -> Iterator[Bytes]:
        """What mstats prints. A figure is drawn on by the time that this ends."""
        raise NotImplementedError

    def write(self, path: Path, plot: Path | None = None, plot_options: PlotOptions | None = None) -> None:
        """As -o and --plot do."""
        with plot_file(None if plot is None else os.fspath(plot), plot_options) as figure:
            self.write_drawing(path, figure)

    def write_drawing(self, path: Path, figure: "Figure | None") -> None:
        write_output(path, self.text(figure), self._runtime)


class ResultTable(Result):
    """A small table, held in memory as `columns`. `draw` takes a figure and the columns."""

    def __init__(
        self,
        columns: Table,
        draw: Callable[[Figure, Table], None],
        summary: Summary | None = None,
        runtime: Runtime | None = None,
    ) -> None:
        super().__init__(summary, runtime)
        self.columns, self.draw = columns, draw

    def text(self, figure: "Figure | None" = None) -> Iterator[Bytes]:
        if figure is not None:
            self.draw(figure, self.columns)
        return as_tsv([self.columns])

    def to_pandas(self) -> "DataFrame":
        return _data_frame(self.columns, [])


class StreamedTable(Result):
    """A table that grows with the genome. It is made batch by batch as it is read, and can be read once."""

    def __init__(self, batches: _Batches, runtime: Runtime | None) -> None:
        super().__init__(None, runtime)
        self._batches = batches
        self._header: list[str] = []  # where the batches' keys are not the header
        self._started = False

    def _once(self, figure: "Figure | None" = None) -> Iterator[Columns]:
        if self._started:
            raise UsageError("this result is a stream, which can be read once; run the analysis again")
        self._started = True
        return self._batches(figure)

    def text(self, figure: "Figure | None" = None) -> Iterator[Bytes]:
        return as_tsv(self._once(figure), self._header)

    def frames(self) -> Iterator["DataFrame"]:
        """The rows in batches, in bounded memory."""
        return (_data_frame(batch, self._header) for batch in self._once())

    def to_pandas(self) -> "DataFrame":
        """All the rows in memory."""
        import pandas as pd

        return pd.concat(list(self.frames()) or [pd.DataFrame(columns=self._header)], ignore_index=True)


def _data_frame(batch: Columns, header: list[str]) -> "DataFrame":
    import pandas as pd

    frame = pd.concat([pd.DataFrame(_with_missing_values(column)) for column in batch.values()], axis="columns")
    frame.columns = header or list(batch)
    return frame


def _with_missing_values(column: Column) -> Any:
    """pandas reads a masked cell as missing."""
    if isinstance(column, Words):
        words = np.array([*column.words, None], object)
        return words[column.picks.astype(np.int64).clip(min=-1)]  # NO_INTEGER picks the last
    if column.dtype.kind == "i":
        return np.ma.masked_equal(column, NO_INTEGER)
    return column
