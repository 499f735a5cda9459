import pytest

from methstream.errors import DataError
from methstream.io.lines import split_lines

TEXT = b"one\r\n\r\ntwo\rthree\n\nfour\r\r\nlast"


def in_blocks(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


@pytest.mark.parametrize("size", range(1, 12))
def test_lines_do_not_depend_on_where_blocks_end(size):
    assert list(split_lines(in_blocks(TEXT, size), 5, DataError())) == TEXT.splitlines()


def test_a_line_over_the_limit_is_an_error_and_not_the_end():
    with pytest.raises(DataError, match="too long"):
        list(split_lines(in_blocks(TEXT, 1), 4, DataError("too long")))
