import pytest

from methstream.errors import DataError
from methstream.io.sample_sheet import read_sample_sheet


def read(tmp_path, content, **options):
    (tmp_path / "sheet").write_bytes(content)
    return read_sample_sheet(tmp_path / "sheet", **options)


@pytest.mark.parametrize(
    "content",
    [
        b"sample\tfile\tgroup\tage\nA\ta.CX\twt\t3\nB\t/data/b.CX\t\t4\n",
        b'\xef\xbb\xbf"Sample","Path","Group","Age"\r\n"A","a.CX","wt","3"\r\n"B","/data/b.CX","","4"\r\n,,,\r\n',
        b"Our plants;;;\r\rage;table;sample;group;\r3; a.CX ;A;wt;\r# left out;c.CX;C\r4;/data/b.CX;B",
        b"#sample,bam,group,age\nA,a.CX,wt,3\n\nB,/data/b.CX,,4\n",
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, content):
    rows = [(row.sample, row.path, row.group, row.columns["age"]) for row in read(tmp_path, content)]
    assert rows == [("A", str(tmp_path / "a.CX"), "wt", "3"), ("B", "/data/b.CX", None, "4")]


def test_a_row_that_starts_with_its_colour_is_no_comment(tmp_path):
    rows = read(tmp_path, b"plot_colour,sample,file\n#CC6677,A,a.CX\n#red,B,b.CX\n")
    assert [(row.sample, row.columns["plot_colour"]) for row in rows] == [("A", "#CC6677")]


def test_the_caller_chooses_among_several_columns_of_files(tmp_path):
    content = b"sample,bam,table,note\nA,a.bam,a.CX,K\xf6ln\n"
    assert read(tmp_path, content)[0].path.endswith("a.CX")
    assert read(tmp_path, content, file_columns=("bam",))[0].path.endswith("a.bam")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no line names the columns"),
        (b"A,a.CX\n", "no line names the columns"),
        (b"sample,file\n", "no sample under the header"),
        (b"sample,file,File\nA,a,b\n", "line 1: two columns are named file"),
        (b"sample,file\nA\n", "line 2: the column file is empty"),
        (b"sample,file\n,a\n", "line 2: the column sample is empty"),
        (b"sample,file\nA,a,b\n", "line 2: there are more fields"),
        (b"sample,file\nA,a\na,b\n", "line 3: sample A is listed twice"),
        (b"sample,file\n../A,a\n", "line 2: the sample name '../A' must start"),
        (b"sample,file\nA/B,a\n", "the sample name 'A/B'"),
        (b"sample,file\n" + b"A" * 201 + b",a\n", "over 200 bytes"),
        (b'sample,file\nA,"a\nB,b\n', "check the quotes"),
        ("sample,file\nA,a\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_faulty_sheet_is_refused_with_the_place_and_cause(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path, content)
