import os
import random
import struct
import sys

import numpy as np
import pytest

from methstream.core import ffi, lib
from methstream.runtime import Runtime
from methstream.runtime.block_file import BlockFile
from methstream.runtime.buffers import Buffer
from methstream.runtime.index_sorter import IndexSorter
from methstream.runtime.sorter import Sorter


def item(key, number, extra_words=0):
    return struct.pack("<QII", key, 16 + 8 * extra_words, number) + bytes([number % 256]) * (8 * extra_words)


@pytest.mark.parametrize(("key_bits", "head_words"), [(2, 0), (20, 3), (64, 0)])
def test_sorts_as_the_built_in_stable_sort_does(runtime, key_bits, head_words):
    generator = random.Random(key_bits)
    keys = [generator.getrandbits(key_bits) for _ in range(2 * lib.MS_MAX_MERGED_RUNS)]
    items = [item(key, number, head_words + generator.choice([0, 1, 9, 40])) for number, key in enumerate(keys)]
    sorter = Sorter(runtime, run_blocks=1, head_bytes=16 + 8 * head_words)
    for each in items:
        sorter.add(np.frombuffer(each, np.uint8))
    expected = b"".join(items[number] for number in sorted(range(len(keys)), key=keys.__getitem__))
    assert b"".join(sorter) == expected
    assert b"".join(sorter) == expected


@pytest.mark.parametrize(("count", "size"), [(0, 16), (2, 16), (1, 8), (1, 24)])
def test_a_piece_whose_items_do_not_fit_it_is_refused(count, size):
    merge, out = ffi.gc(lib.ms_merge_new(1, 16), lib.ms_merge_free), Buffer(bytearray(100))
    piece = struct.pack("<QQQII", count, 0xFFFF, 7, size, 0)
    status = lib.ms_merge_take_piece(merge, piece, len(piece)) or lib.ms_merge_items(merge, out.struct)
    assert status == lib.MS_BAD_ARGUMENT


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


def bytes_on_disk(folder):
    links = [f"/proc/self/fd/{name}" for name in os.listdir("/proc/self/fd")]
    return sum(os.stat(link).st_size for link in links if os.path.realpath(link).startswith(f"{folder}/"))


@pytest.mark.skipif(sys.platform != "linux", reason="finds the nameless files through /proc")
@pytest.mark.parametrize(("memory_bytes", "least", "most"), [(0, 1, 1.3), (100_000, 0.4, 0.8), (10**6, 0, 0)])
def test_a_drained_sort_gives_its_space_to_the_next(tmp_path, memory_bytes, least, most):
    runtime, generator = Runtime(tmp_dir=str(tmp_path), block_bytes=8192, memory_bytes=memory_bytes), random.Random(1)
    items = [struct.pack("<QII", generator.getrandbits(64), 1000, 0) + generator.randbytes(984) for _ in range(200)]
    first, second = Sorter(runtime), Sorter(runtime)
    for each in items:
        first.add(np.frombuffer(each, np.uint8))
    for block in first.drain():
        second.add(block)
    assert b"".join(second) == b"".join(sorted(items, key=lambda each: each[7::-1]))
    assert least <= bytes_on_disk(tmp_path) / 200_000 <= most
    del first, second
    assert not bytes_on_disk(tmp_path)
