"""Work for a thread that a serial stage of the fit leaves idle: the keys of the first blocks, which no fit changes."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from methstream.hmm.kernel import KeyedSteps, Steps
from methstream.hmm.model import Chain, Keys, Model
from methstream.runtime import Runtime

Result = TypeVar("Result")

_MOST_BYTES = 12 << 20  # of nearly four million sites, whose keys take about as long as the stage


class KeysAhead:
    """For the first pass over `chain` by a model that has the same keys as the one given to `beside`."""

    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        self._blocks: dict[int, tuple[Keys, Keys, NDArray[Any], NDArray[Any]]] = {}

    def beside(self, work: Callable[[], Result], model: Model, runtime: Runtime) -> Result:
        """Do `work`, and key blocks on another thread for as long as it takes."""
        finished = threading.Event()

        def do_work() -> Result:
            try:
                return work()
            finally:
                finished.set()

        def key_blocks() -> None:
            size = 0
            for index in range(len(self.chain)):
                if finished.is_set() or size >= _MOST_BYTES:
                    return
                keyed = KeyedSteps.of(*model.keys(self.chain.read(index)))
                rows = keyed.steps.rows.astype(np.min_scalar_type(len(keyed.row_keys)))
                entries = keyed.steps.entries.astype(np.min_scalar_type(len(keyed.entry_keys)))
                self._blocks[index] = keyed.row_keys, keyed.entry_keys, rows, entries
                size += sum(part.nbytes for part in self._blocks[index])

        jobs: list[Callable[[], Any]] = [do_work, key_blocks]
        result, _ = runtime.map(lambda job: job(), jobs)
        return result

    def take(self, chain: Chain, index: int) -> KeyedSteps | None:
        if chain is not self.chain or not (block := self._blocks.pop(index, None)):
            return None
        row_keys, entry_keys, rows, entries = block
        return KeyedSteps(row_keys, entry_keys, Steps(rows.astype(np.uint32), entries.astype(np.uint32)))
