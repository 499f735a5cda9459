import numpy as np
import pytest

from methstream.tables.results import NO_INTEGER, Words, as_field, as_tsv


def test_formatting_equals_python():
    draw = np.random.default_rng(1)
    integers = draw.integers(-(2**63) + 1, 2**63, 500) >> draw.integers(0, 63, 500)
    reals = draw.integers(-(2**45), 2**45, (500, 2)) // 2 ** draw.integers(0, 45, (500, 2)) / 1e6
    # The long word spreads the rows over several pieces.
    words, picks = ["", "ß", "x" * 30_000], draw.integers(0, 3, 500)
    text = b"".join(as_tsv([{"i": integers, "a\tb": reals, "w": Words(words, picks)}])).decode()
    rows = [f"{i}\t{a:.6f}\t{b:.6f}\t{words[w]}" for i, (a, b), w in zip(integers, reals, picks, strict=True)]
    assert text.splitlines() == ["i\ta\tb\tw", *rows]


def test_special_values():
    columns = {"r": np.array([np.nan, -np.inf, -1e-9]), "i": np.array([NO_INTEGER, 0, 1])}
    assert b"".join(as_tsv([columns])) == b"r\ti\nNA\tNA\n-Inf\t0\n0.000000\t1\n"


def test_a_word_that_does_not_exist_is_refused():
    with pytest.raises(RuntimeError):
        list(as_tsv([{"w": Words(["a"], np.array([1]))}]))


def test_names_stay_one_field_of_text():
    names = ["a\tb\nc", "=1+1", "-2+3|cmd", "-", "-10box", "AT1G01010"]
    assert list(map(as_field, names)) == ["a b c", "'=1+1", "'-2+3|cmd", "-", "-10box", "AT1G01010"]
