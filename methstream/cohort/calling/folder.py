"""The folder that gets a file for each sample of a cohort."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from methstream.contexts import CLASS_NAMES, STATUS_NAMES
from methstream.errors import DataError, UsageError
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.tables.formats import SEGMENT_FORMATS
from methstream.tables.segments import write_segments
from methstream.tables.track_filter import TrackFilter
from methstream.tables.track_options import TrackOptions
from methstream.tables.writer import write_table

_ENDINGS = {
    "methimpute": ".tsv.gz",
    "methylstar": ".txt",
    "bedgraph": ".bedGraph.gz",
    "bigwig": ".bw",
    **dict.fromkeys(SEGMENT_FORMATS, ".bed.gz"),
}


@dataclass(frozen=True)
class Folder:
    path: str
    format: str
    contexts: Sequence[str]
    write_index: bool
    track: TrackOptions
    with_header: bool = True
    holds_part: bool = False  # of the genome; then a file of the same name may be another part, or the whole

    def __post_init__(self) -> None:
        self.track.check_format(self.format)
        if not set(self.contexts) <= set(CLASS_NAMES):
            raise UsageError(f"--context must be among {', '.join(CLASS_NAMES)}, not {','.join(self.contexts)}")
        if self.write_index and not _ENDINGS[self.format].endswith(".gz"):
            raise UsageError(f"a cohort's {self.format} files are not BGZF, so leave out --write-index")

    def path_of(self, sample: str) -> str:
        return os.path.join(self.path, sample + _ENDINGS[self.format])

    @contextmanager
    def made(self, samples: Iterable[str], taken: Iterable[str]) -> Iterator[None]:
        """Refuses to write over a `taken` file. If the block fails before any file is written, no new folder stays."""
        paths, real_paths = list(map(self.path_of, samples)), set(map(os.path.realpath, taken))
        for path in paths:
            if os.path.realpath(path) in real_paths:
                raise UsageError(f"{path}: this run also reads or writes that file; choose another --out-dir")
            self._spare_other_part(path)
        if os.path.lexists(self.path) and not os.path.isdir(self.path):
            raise DataError(f"{self.path}: this is not a folder; choose another --out-dir")
        new_folders = [folder for folder in (Path(self.path), *Path(self.path).parents) if not folder.exists()]
        try:
            os.makedirs(self.path, exist_ok=True)
            for path in paths:
                if os.path.isdir(path) or not os.access(path if os.path.exists(path) else self.path, os.W_OK):
                    raise DataError(f"{path}: cannot write there; choose another --out-dir")
            yield
        except BaseException:
            with suppress(OSError):  # one is not empty
                for folder in new_folders:
                    folder.rmdir()
            raise

    def write(self, sample: str, called: Iterable[Sites], runtime: Runtime) -> None:
        path, rows = self.path_of(sample), TrackFilter(self.track, self.contexts, sample).of_contexts(called)
        self._spare_other_part(path)  # which another job may have written meanwhile
        if self.format in SEGMENT_FORMATS:
            by_status = ((sites, STATUS_NAMES, sites.columns()["status"]) for sites in rows)
            write_segments(path, by_status, self.format, runtime, write_index=self.write_index)
        else:
            write_table(path, rows, self.format, runtime, write_index=self.write_index, with_header=self.with_header)

    def _spare_other_part(self, path: str) -> None:
        if self.holds_part and os.path.exists(path):
            raise DataError(f"{path}: a part would write over this; give each part an empty --out-dir of its own")
