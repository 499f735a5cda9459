"""The child of bigwig.py. Arguments: the spool's descriptor and a link to the output. Stdin: lengths and counts."""

import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, repeat

import numpy as np
import pybigtools

_POINTS_AT_ONCE = 1 << 16


def convert(spool: int, link: str, lengths: dict[str, int], counts: dict[str, int]) -> None:
    def intervals() -> Iterator[Iterable[tuple[str, int, int, float]]]:
        # The output is open by now, and without its link nothing is left behind by kill -9.
        shutil.rmtree(os.path.dirname(link))
        for name, count in counts.items():
            for done in range(0, count, _POINTS_AT_ONCE):
                points = np.frombuffer(os.read(spool, 12 * min(count - done, _POINTS_AT_ONCE)), np.uint32)
                starts, ends, levels = points[0::3], points[1::3], points[2::3].view(np.float32)
                yield zip(repeat(name), starts.tolist(), ends.tolist(), levels.tolist())

    pybigtools.open(link, "w").write(lengths, chain.from_iterable(intervals()))


if __name__ == "__main__":
    convert(int(sys.argv[1]), sys.argv[2], *json.load(sys.stdin))
