import random

import numpy as np
import pytest

from methstream import api
from methstream.errors import DataError
from methstream.impute.bins import binned
from methstream.runtime import Runtime
from methstream.runtime.site_store import SiteStore
from methstream.sites import Sites


def random_rows(count=400, seed=1):
    """Every cytosine of CAGCAG... on the plus strand."""
    rng, rows = random.Random(seed), []
    for index in range(count):
        unique = [rng.choice((0, 3, 12, 1234)) for _ in "MU"]
        multi = [rng.choice((0, 0, 0, 7, 45, 2345, 123456)) for _ in "MU"]
        chance = rng.randint(1, 100) / 100 if any(multi) else 0
        rows.append(["c", 3 * index + 1, "+", *unique, "CHG", "CAG", *multi, f"{chance:.2f}"])
    return rows


def text_of(rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "in.cx").write_text(text)
        return Sites.join(list(api.read_table(tmp_path / "in.cx", **options)))

    return read_text


@pytest.fixture
def written(tmp_path):
    def write(chunks, name="cx"):
        api.write_table(chunks, tmp_path / "out", name)
        return (tmp_path / "out").read_text()

    return write


@pytest.mark.parametrize("separator", ["\t", ",", "  "])
def test_the_columns_are_read_and_written_back(read, written, separator):
    rows = random_rows()
    sites = read(text_of(rows, separator))
    assert sites.multireads.total.tolist() == [row[7] + row[8] for row in rows]
    assert sites.to_pandas()["multi_methylated"].tolist() == [row[7] for row in rows]
    assert written([sites[:100], sites[100:]]) == text_of(rows)
    assert written([sites], "allc") == written([read(text_of(row[:7] for row in rows))], "allc")


@pytest.mark.parametrize("others", [("CAGC", "CAGCA", "AGCAGC"), (8, 0.375, 0.01)])
def test_three_other_columns_are_passed_over(read, others):
    assert read(text_of([*row[:7], *others] for row in random_rows())).multireads is None


@pytest.mark.parametrize(("column", "value"), [(7, "x"), (8, -1), (8, 2**32), (9, "1.50"), (9, "NA")])
@pytest.mark.parametrize("line", [5, 200])
def test_a_spoiled_value_is_refused(read, column, value, line):
    rows = random_rows()
    rows[line - 1][column] = value
    with pytest.raises(DataError, match=f"line {line}: "):
        read(text_of(rows))


@pytest.mark.parametrize("lost", range(2, 16))
def test_a_table_cut_inside_them_is_refused(read, lost):
    with pytest.raises(DataError, match="cut short"):
        read(text_of(random_rows())[:-lost])


def test_cytosines_from_the_reference_have_none(read, written, tmp_path):
    (tmp_path / "ref.fa").write_text(">c\n" + "CAG" * 400 + "\n")
    rows = random_rows()[::2]
    sites = read(text_of(rows), reference=tmp_path / "ref.fa")
    listed = np.isin(sites.position, [row[1] for row in rows])
    assert written([sites[listed]]) == text_of(rows)
    added = sites[~listed]
    assert len(added) >= 200
    assert not any(column.any() for column in added.multireads.columns().values())


def test_the_store_keeps_them(read, written):
    rows = random_rows()
    without = [[*row[:7], 0, 0, "0.00"] for row in rows]
    store = SiteStore(Runtime())
    list(store.storing([read(text_of(rows)), read(text_of(without))]))
    assert [written([sites]) for sites in store] == [text_of(rows), text_of(without)]
    assert written([store.read(0, 33)]) == text_of(rows[:33])


def test_the_store_keeps_any_chance_and_count_exactly(read, on_both_paths):
    sites = read(text_of(random_rows()))
    sites.multireads.total[:6] = 1, 254, 255, 256, 2**32 - 1, 3
    sites.multireads.methylated[:6] = 1, 254, 0, 255, 2**32 - 1, 0
    sites.multireads.chance[:6] = 1 / 3, 1, 0.5, 0, 0.25, np.nan

    def stored():
        store = SiteStore(Runtime())
        list(store.storing([sites]))
        return [column.tobytes() for column in store.read(0).multireads.columns().values()]

    portable, best = on_both_paths(stored)
    assert portable == best == [column.tobytes() for column in sites.multireads.columns().values()]


def test_merge_and_bins_add_them_up(read, written):
    first = read("c\t1\t+\t1\t0\tCG\tCGA\t1\t0\t0.90\nc\t5\t+\t0\t0\tCG\tCGA\t2\t1\t0.50\n")
    second = read("c\t1\t+\t0\t1\tCG\tCGA\t1\t2\t0.10\n")
    plain = read("c\t1\t+\t1\t1\tCG\tCGA\nc\t9\t+\t1\t0\tCG\tCGA\n")
    assert written(api.merge([[plain], [first], [second]])).splitlines() == [
        "c\t1\t+\t2\t2\tCG\tCGA\t2\t2\t0.30",
        "c\t5\t+\t0\t0\tCG\tCGA\t2\t1\t0.50",
        "c\t9\t+\t1\t0\tCG\tCGA\t0\t0\t0.00",
    ]
    assert written(binned([first[:1], first[1:]], 10)).split()[-3:] == ["3", "1", "0.60"]
