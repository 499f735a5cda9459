"""Parse a table's lines on the run's threads, and join them into one sorted stream."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from methstream.contexts import NO_STRAND
from methstream.core import lib
from methstream.errors import DataError
from methstream.io.lines import whole_lines
from methstream.runtime import Runtime
from methstream.sites import CLASS_OF_CONTEXT, Contigs, Sites, StreamInfo
from methstream.tables.faults import CUT_SHORT, describe_disorder, describe_fault, sort_command
from methstream.tables.parser import ParsedLines
from methstream.tables.truncation import fixed_decimals, is_truncated


class RowStream:
    """Knows the line and the site that the table has reached."""

    def __init__(self, head: ParsedLines, contigs: Contigs, info: StreamInfo, title_lines: int, label: str) -> None:
        self.parser = head.parser
        self.unknown = 0  # rows so far that give no context
        self.ignored = 0  # lines so far for other bases or modifications
        self._contigs, self._info, self._title_lines, self._label = contigs, info, title_lines, label
        self._decimals = fixed_decimals(head)
        self._line = title_lines + 1
        self._contig, self._position, self._context = -1, 0, 0
        self._seen = bytearray()  # for each contig, whether it has had rows

    def read(self, blocks: Iterable[bytes | bytearray], runtime: Runtime) -> Iterator[Sites]:
        parse = partial(self.parser.parse, contigs=self._contigs)
        for parsed in runtime.map(parse, whole_lines(blocks, runtime.block_bytes, lib.MS_TABLE_MAX_LINE)):
            if not parsed.text.endswith(b"\n") and is_truncated(parsed, self._decimals):
                raise self._error(0, CUT_SHORT)
            if len(parsed.sites):
                self._name_contigs(parsed)
            if parsed.fault == lib.MS_TABLE_UNSORTED:
                raise self._disorder(parsed, parsed.progress.lines, parsed.unsorted_position, self._position)
            if parsed.fault:
                raise self._error(parsed.progress.lines, describe_fault(parsed))
            self._line += parsed.progress.lines
            self.unknown += parsed.progress.unknown
            self.ignored += parsed.progress.ignored
            if len(parsed.sites):
                yield replace(parsed.sites, info=self._info)

    def _name_contigs(self, parsed: ParsedLines) -> None:
        """The parser checks the order within a run. This checks it between runs."""
        indexes = [self._contigs.add(name) for name in parsed.contig_names()]
        lengths = self._contigs.lengths
        if self._info.bin_width > 1 and lengths is not None and len(self._contigs) > len(lengths):
            self._contigs.lengths = None  # bins are not checked against the reference, which may lack a contig
        self._seen += bytes(len(self._contigs) - len(self._seen))
        for index, line in zip(indexes, parsed.runs[:, 1].tolist(), strict=True):
            continues, self._contig = index == self._contig, index
            if continues and not self._is_followed_by(parsed.sites):
                raise self._disorder(parsed, line, int(parsed.sites.position[0]), self._position)
            if not continues and self._seen[index]:
                raise self._disorder(parsed, line, 0, None)
            self._seen[index] = True
        parsed.set_contigs(indexes)
        self._position, self._context = int(parsed.sites.position[-1]), int(parsed.sites.context[-1])

    def _is_followed_by(self, sites: Sites) -> bool:
        if sites.position[0] == self._position and sites.calls and sites.strand[0] == NO_STRAND:
            return bool(CLASS_OF_CONTEXT[sites.context[0]] > CLASS_OF_CONTEXT[self._context])  # in the same bin
        return bool(sites.position[0] > self._position)

    def _disorder(self, parsed: ParsedLines, line: int, position: int, previous: int | None) -> DataError:
        command = sort_command(self.parser, self._title_lines, parsed.text)
        return self._error(line, describe_disorder(self._contigs.names[self._contig], position, previous, command))

    def _error(self, line: int, message: str) -> DataError:
        return DataError(f"{self._label}: line {self._line + line}: {message}")
