"""Blocks are inflated in groups, and each still answers for itself."""

import io
import random
import struct
from itertools import accumulate

import pytest

from methstream.errors import DataError
from methstream.io import bgzf
from methstream.runtime import Runtime


def block_of(content, level=6, subfield=b""):
    block = next(bgzf.compress([content], level, Runtime()))
    sizes = struct.pack("<H", 6 + len(subfield)), struct.pack("<H", len(block) + len(subfield) - 1)
    return block[:10] + sizes[0] + subfield + block[12:16] + sizes[1] + block[18:]


@pytest.fixture(scope="module")
def contents():
    generator = random.Random(1)
    alphabets, sizes = [b"A", b"ACGT", range(256)], [1, 300, 5000, 65_280]
    return [bytes(generator.choices(generator.choice(alphabets), k=generator.choice(sizes))) for _ in range(40)]


def file_of(blocks):
    return io.BytesIO(b"".join([*blocks, bgzf.END_OF_FILE]))


def test_blocks_of_any_level_and_header_give_their_content(contents, runtime):
    blocks = [
        block_of(content, number % 3, b"XY\x01\x00z" * (number % 2)) + bgzf.END_OF_FILE * (number % 7 == 0)
        for number, content in enumerate(contents)
    ]
    assert b"".join(bgzf.inflate(file_of(blocks), "in", runtime)) == b"".join(contents)
    stored = [block for block in bgzf.stored_blocks(file_of(blocks), "in", runtime) if block.content]
    assert [bytes(block.content) for block in stored] == contents
    kept = [block for block in stored if block.stored]
    assert kept and all(bytes(block.stored) in (block_of(block.content, level) for level in (1, 2)) for block in kept)


def test_blocks_that_are_not_needed_come_out_as_zeros(contents, runtime):
    is_needed = dict(zip(accumulate(map(len, contents)), [True, True, False, False, True] * 8, strict=True))
    found = bgzf.inflate(file_of(map(block_of, contents)), "in", runtime, lambda _, end: is_needed[end])
    expected = (part if kept else bytes(len(part)) for part, kept in zip(contents, is_needed.values(), strict=True))
    assert b"".join(found) == b"".join(expected)


@pytest.mark.parametrize("number", [0, 17, 39])
@pytest.mark.parametrize("at", [0, 18, -8, -4], ids=["magic", "data", "checksum", "size"])
def test_a_corrupt_block_is_named_by_its_offset(contents, runtime, number, at):
    blocks = [bytearray(block_of(content)) for content in contents]
    blocks[number][at] ^= 6
    with pytest.raises(DataError, match=f"block at byte {sum(map(len, blocks[:number]))} is corrupt"):
        list(bgzf.inflate(file_of(blocks), "in", runtime))


@pytest.mark.parametrize("zeroed", [4, 8], ids=["size", "checksum and size"])
def test_a_block_whose_end_was_zeroed_is_not_taken_for_an_empty_one(zeroed):
    block = block_of(b"content")[:-zeroed] + bytes(zeroed)
    with pytest.raises(DataError, match="block at byte 0 is corrupt"):
        list(bgzf.inflate(file_of([block]), "in", Runtime()))


@pytest.mark.parametrize("first, last", [(b"first", b"second"), (b"first", b"other"), (b"", b"")])
def test_a_block_that_hides_others_is_corrupt(first, last):
    whole = bytearray(block_of(first) + block_of(b"middle") + block_of(last))
    whole[16:18] = struct.pack("<H", len(whole) - 1)
    with pytest.raises(DataError, match="block at byte 0 is corrupt"):
        list(bgzf.inflate(file_of([whole]), "in", Runtime()))
