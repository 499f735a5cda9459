import gzip
import random

import pytest

from methstream.count.options import CountOptions
from methstream.errors import DataError, UsageError
from tests.count.oracle import expected_rows
from tests.count.reads import random_genome, random_reads

GENOME = random_genome(random.Random(0), {"chr1": 1200, "HLA:1-2": 80, "chr2": 200})
READS = random_reads(random.Random(1), GENOME, 100)
ROWS = expected_rows(GENOME, READS)


def rows_in(*intervals):
    return [row for row in ROWS if any(row[0] == name and first <= row[1] <= last for name, first, last in intervals)]


@pytest.mark.parametrize(
    ("regions", "intervals"),
    [
        (["chr2"], [("chr2", 1, 200)]),
        (["chr1:1,001-1,100"], [("chr1", 1001, 1100)]),
        (["chr1:1150", "chr2:190-"], [("chr1", 1150, 1200), ("chr2", 190, 200)]),
        (["chr1:1190-99999"], [("chr1", 1190, 1200)]),
        (["chr2:200"], [("chr2", 200, 200)]),
        (["HLA:1-2"], [("HLA:1-2", 1, 80)]),
        (["HLA:1-2:5-30"], [("HLA:1-2", 5, 30)]),
        (["chr2:9-60", "chr1:5-400", "chr1:20-30"], [("chr1", 5, 400), ("chr2", 9, 60)]),
    ],
)
def test_regions_select_rows_and_change_no_count(count, window, regions, intervals):
    assert count(GENOME, READS, CountOptions(regions=tuple(regions))).rows == rows_in(*intervals)


def test_every_boundary_is_exact(count, tmp_path, window):
    bed = tmp_path / "odd.bed"
    bed.write_text("".join(f"chr2\t{start}\t{start + 1}\n" for start in range(0, 200, 2)))
    assert count(GENOME, READS, CountOptions(bed=bed)).rows == [r for r in ROWS if r[0] == "chr2" and r[1] % 2]


@pytest.mark.parametrize(
    "content",
    [
        b"chr2\t10\t50\nchr1\t100\t300\tgene one\t0\t-\nchr1\t150\t160\nchr1\t7\t7\n",
        b"\xef\xbb\xbfchr2 10 50\r\n\r\nchr1  100  300",
        b"track name=x\nbrowser hide all\n# note\nchr2\t10\t50\rchr1\t1e+02\t3e+02\r",
        b'"chrom","start","end"\n"chr2",10,50\n"chr1",100,300\n',
        gzip.compress(b"chrom\tstart\tend\nchr2\t10\t50\nchr1\t100\t300\n", mtime=0),
        b"chr2\t10.0\t50.0\ta\t0\tplus\nchr1\t100.0\t300.0\n",
        b"chr1\tx\tregion\t1\t1200\t.\t.\t.\nchr2\tx\tgene\t11\t50\t.\t+\t.\nchr1\tx\tgene\t101\t300\t.\t-\t.\n",
    ],
    ids=["unsorted", "windows", "headers", "csv", "gzip", "pandas", "gff"],
)
def test_a_bed_file_as_people_save_it(count, tmp_path, runtime, content):
    bed = tmp_path / "regions.bed"
    bed.write_bytes(content)
    counted = count(GENOME, READS, CountOptions(bed=bed), runtime=runtime)
    assert counted.rows == rows_in(("chr2", 11, 50), ("chr1", 101, 300))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("chr1\t1\t9\n1\t1\t9\n", "line 2: contig 1 is not in .*which has chr1"),
        ("chr1\tsource\tgene\t1\t9\n", "line 1: 'source' is not a position"),
        ("chr1\t9\t1\n", "line 1: the end, 1, lies before"),
        ("chr1\t-1\t9\n", "line 1: '-1' is not a position"),
        ("chr1\t9\n", "line 1: a feature needs"),
        ("chr1\t1\t1,100\n", "line 1: '1,100' is not a position"),
        ("chr1\tNA\tNA\nchr1\t1\t9\n", "line 1: 'NA' is not a position"),
        ("a\tb\tc\nd\te\tf\nchr1\t1\t9\n", "line 2: 'e' is not a position"),
        ("chr1\t11\t100\t90\t+\n", "line 1: this is a GRanges table"),
        ("chr2\t500\t600\n", "every interval starts past .*chr2 has only 200 bases"),
        ("", "there are no features"),
    ],
)
def test_a_bad_bed_file_is_refused(count, tmp_path, content, message):
    bed = tmp_path / "regions.bed"
    bed.write_text(content)
    with pytest.raises(DataError, match=message):
        count(GENOME, READS, CountOptions(bed=bed))


def test_an_interval_past_an_end_is_skipped_with_a_warning(count, tmp_path):
    bed = tmp_path / "regions.bed"
    bed.write_text("chr1\t1210\t1300\nchr2\t150\t900\nchr2\t200\t210\n")
    counted = count(GENOME, READS, CountOptions(bed=bed))
    assert counted.rows == rows_in(("chr2", 151, 200))
    (warning,) = counted.tally.summary().warnings
    assert "skipped 2 of 3 intervals" in warning and "chr1 has only 1,200 bases" in warning


@pytest.mark.parametrize("region", ["chr1:0-5", "chr1:9-5", "chr2:201-300"])
def test_an_impossible_region_is_refused(count, region):
    with pytest.raises(UsageError, match="the start must be"):
        count(GENOME, READS, CountOptions(regions=(region,)))


@pytest.mark.parametrize(
    "first",
    [
        "chr2\t10\t50\tstart",
        "chr2 10 50\tgeneA\tfoo",
        "track\tname=x\nchr2\t10\t50",
        "chr\tfrom\tto\tp.value\t2x\nchr2\t10\t50",
    ],
)
def test_only_a_line_without_positions_is_a_header(count, tmp_path, first):
    bed = tmp_path / "regions.bed"
    bed.write_text(f"{first}\nchr1\t100\t300\n")
    assert count(GENOME, READS, CountOptions(bed=bed)).rows == rows_in(("chr2", 11, 50), ("chr1", 101, 300))
