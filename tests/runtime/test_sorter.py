import random
import struct

import numpy as np
import pytest

from methstream.core import lib
from methstream.runtime.block_file import BlockFile
from methstream.runtime.index_sorter import IndexSorter
from methstream.runtime.sorter import Sorter


def item(key, number, extra_words=0):
    return struct.pack("<QII", key, 16 + 8 * extra_words, number) + bytes([number % 256]) * (8 * extra_words)


@pytest.mark.parametrize("key_bits", [2, 20, 64])
def test_sorts_as_the_built_in_stable_sort_does(runtime, key_bits):
    generator = random.Random(key_bits)
    keys = [generator.getrandbits(key_bits) for _ in range(4 * lib.MS_MAX_MERGED_RUNS)]
    items = [item(key, number, generator.choice([0, 1, 9, 40])) for number, key in enumerate(keys)]
    sorter = Sorter(runtime, run_blocks=1)
    for each in items:
        sorter.add(np.frombuffer(each, np.uint8))
    expected = b"".join(items[number] for number in sorted(range(len(keys)), key=keys.__getitem__))
    assert b"".join(sorter) == expected
    assert b"".join(sorter) == expected


def test_an_empty_sort_yields_nothing(runtime):
    sorter = Sorter(runtime)
    sorter.add(np.empty(0, np.uint8))
    assert not sorter
    assert list(sorter) == []


def test_a_block_file_gives_back_its_blocks(runtime):
    blocks = [b"one", bytes(100_000), b"three"]
    file = BlockFile(runtime)
    file.extend(blocks[:1])
    middle = file.size
    file.extend([b"", *blocks[1:]])
    assert list(file) == blocks
    assert list(file.between(middle, file.size)) == blocks[1:]


def test_an_index_sorter_restores_the_order(runtime):
    values = np.arange(5000, dtype=np.float32) / 4
    sorter = IndexSorter(len(values), np.float32, runtime)
    for indexes in np.array_split(np.random.default_rng(1).permutation(len(values)), 90):
        sorter.add(indexes, values[indexes])
    assert np.concatenate(list(sorter)).tolist() == values.tolist()
