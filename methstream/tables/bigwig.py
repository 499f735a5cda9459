"""A bigWig track. pybigtools writes it in a child process, because it ignores signals and panics on a full disk."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import closing
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import numpy as np

from methstream.errors import DataError, UsageError
from methstream.io.output import atomic_file, is_stream
from methstream.runtime import Runtime
from methstream.runtime.scratch import ScratchFile
from methstream.sites import Sites

_POINT = np.dtype([("start", np.uint32), ("end", np.uint32), ("level", np.float32)])
_LAST_POSITION = 2**32 - 1
_LAST_BYTES = (0x888FFC26).to_bytes(4, "little")


def write_bigwig(path: str | os.PathLike[str], chunks: Iterable[Sites], runtime: Runtime) -> None:
    """A bigWig starts with its contigs' lengths, which a table tells only at its end, so the levels are spooled."""
    path = os.fspath(path)
    if not find_spec("pybigtools"):
        raise UsageError("-O bigwig needs the bigwig extra: pip install pybigtools")
    if is_stream(path):
        raise UsageError("-O bigwig needs -o FILE, since a bigWig cannot be streamed")
    with atomic_file(path) as file, closing(runtime.scratch_file()) as spool:
        lengths, counts = _spool_points(chunks, spool, path)
        if not counts:
            raise DataError(f"{path}: no site of this context has a level, and a bigWig cannot be empty")
        with tempfile.TemporaryDirectory(dir=runtime.tmp_dir) as folder:
            # pybigtools picks the format by the suffix, which the unfinished file lacks.
            link = os.path.join(folder, "track.bw")
            os.symlink(file.path, link)
            child = subprocess.run(
                [sys.executable, "-P", str(Path(__file__).with_name("to_bigwig.py")), str(spool.fileno()), link],
                input=json.dumps([lengths, counts]).encode(),
                capture_output=True,
                pass_fds=(spool.fileno(), file.fileno()),
                env=os.environ | {"TMPDIR": os.path.dirname(folder)},
            )
        ending = max(os.fstat(file.fileno()).st_size - len(_LAST_BYTES), 0)
        if child.returncode or os.pread(file.fileno(), len(_LAST_BYTES), ending) != _LAST_BYTES:
            raise DataError(f"{path}: cannot write the bigWig; is its disk or that of --tmp-dir full?")


def _spool_points(chunks: Iterable[Sites], spool: ScratchFile, label: str) -> tuple[dict[str, int], dict[str, int]]:
    """Returns each contig's length (its last site, if that is all we know) and its number of points."""
    lengths: dict[str, int] = {}
    counts: dict[str, int] = {}
    for chunk in chunks:
        sites = chunk[~np.isnan(chunk.calls.level) if chunk.calls else np.flatnonzero(chunk.total)]
        known, ends = sites.contigs.lengths, sites.ends()
        for first, last in pairwise(sites.contig_runs().tolist()):
            contig = int(sites.contig[first])
            name = sites.contigs.names[contig]
            lengths[name] = max(int(ends[last - 1]), 0 if known is None else int(known[contig]))
            counts[name] = counts.get(name, 0) + last - first
            if lengths[name] > _LAST_POSITION:
                raise DataError(f"{label}: {name} is over bigWig's limit of {_LAST_POSITION:,} bases; use -O bedgraph")
        points = np.empty(len(sites), _POINT)
        points["start"], points["end"] = sites.position - 1, ends
        points["level"] = sites.calls.level if sites.calls else sites.methylated / sites.total
        spool.append(points.view(np.uint8))
    return lengths, counts
