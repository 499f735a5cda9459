import gzip

import pytest

BED = "chr1\t10\t100\tg1\t0\t+\nchr2\t0\t50\tg 2\t0\t-\n"
GFF = (
    "##gff-version 3\nchr1\tx\tregion\t1\t400\t.\t.\t.\tID=chr1\nchr1\tx\tgene\t11\t100\t.\t+\t.\tID=g1;Name=A\n"
    "chr1\tx\tmRNA\t11\t90\t.\t+\t.\tID=t1;Parent=g1\n###\nchr2\tx\tgene\t1\t50\t.\t-\t.\tNote=a#b;ID=g%202\n"
)
GTF = (
    'chr1\tx\tgene\t11\t100\t.\t+\t.\tgene_id "g1"; transcript_id "";\n'
    'chr1\tx\texon\t11\t20\t.\t+\t.\tgene_id "g1"; transcript_id "t1";\n'
    'chr2\tx\tgene\t1\t50\t.\t-\t.\tgene_name "B"; gene_id "g 2";\n'
)


def features(bench, text, *options):
    rows = bench.run("regions", "--annotation", bench.file(text), *options, bench.counts(bench.sites(length=30)))
    return [tuple(row[name] for name in ("contig", "start", "end", "name", "strand")) for row in rows[::3]]


@pytest.mark.parametrize(
    "text",
    [
        BED,
        BED.rstrip(),
        gzip.compress(BED.encode(), mtime=0),
        "\ufeff" + BED.replace("\n", "\r\n"),
        BED.replace("\n", "\r"),
        'track name="my genes"\nbrowser position chr1:1-9\n# note\n\n' + BED + "\t\t\t\n",
        "chrom\tchromStart\tchromEnd\tname\tscore\tstrand\n" + BED,
        BED.replace("\t100\t", "\t1e+02\t").replace("\t10\t", "\t10.0\t"),
        BED.replace("\n", "\t10\t100\t0\t1\t90\t0\n"),
        BED.replace("\t0\t+", "\t+").replace("\t0\t-", "\t-"),
        BED.replace("chr1\t10\t100\tg1\t0\t+", "chr1  10 100 g1 0 +"),
        BED.replace("chr1", '"chr1"').replace("g1", '"g1"').replace("+", '"+"'),
        "chr1\t10\t100\t+\tg1\nchr2\t0\t50\t-\tg 2\n",
        "V1\tV2\tV3\tV4\tV5\tV6\n" + BED,
        "chr\tstart\tend\tid\tname\tbiotype\tStrand\n"
        + BED.replace("\t0\t+", "\tA\tc\t+").replace("\t0\t-", "\tB\tc\t-"),
        "chr\tstart\tend\tstrand\tid\nchr1\t10\t100\t1\tg1\nchr2\t0\t50\t-1\tg 2\n",
        "chr\tstart\tend\tname\tstrand\n" + BED.replace("\t0\t-", "\t1\t-"),
        BED.replace("\t", ","),
        BED.replace("\t", ";") + ";;;\n",
        BED.replace("\t10\t", "\t10.0\t").replace("\n", "\t10\t100\n"),
        GFF,
        GFF + "##FASTA\n>chr1\nACGT\n",
        GFF.replace("gene", "transposable_element").replace("mRNA", "region").replace("chr1\tx\tregion", "#"),
        GTF,
        GTF.replace('"', '""').replace("\tgene_", '\t"gene_').replace(";\n", ';"\n'),
        GTF.replace('"', '\\"'),
    ],
)
def test_every_form_gives_the_same_features(bench, runtime, text):
    assert features(bench.use(runtime), text) == [("chr1", 10, 100, "g1", "+"), ("chr2", 0, 50, "g 2", "-")]


@pytest.mark.parametrize("other", ["1e-05", "NA", "hyper", "CHH", "LTR/Gypsy"])
def test_a_column_6_of_another_meaning_is_no_strand(bench, other):
    assert features(bench, f"chr1\t5\t15\tdmr\t0.1\t{other}\t7\n") == [("chr1", 5, 15, "dmr", ".")]


@pytest.mark.parametrize(("name", "value"), [("diff", "-1"), ("context", "C"), ("strand", "NA")])
def test_a_header_settles_that_column_6_gives_no_strand(bench, name, value):
    text = f"chr\tstart\tend\tname\tq\t{name}\nchr1\t5\t15\tdmr\t0.1\t{value}\n"
    assert features(bench, text) == [("chr1", 5, 15, "dmr", ".")]


@pytest.mark.parametrize(
    "text, types, names",
    [(GFF, "mRNA", ["t1"]), (GFF, "all", ["chr1", "g1", "t1", "g 2"]), (GTF, "exon,gene", ["g1", "t1", "g 2"])],
)
def test_types_can_be_chosen(bench, text, types, names):
    assert [feature[3] for feature in features(bench, text, "--feature-type", types)] == names


@pytest.mark.parametrize(
    "text, options, message",
    [
        ("", [], "there are no features"),
        (BED + "chr1\t5\n", [], "line 3: a feature needs"),
        (BED + "chr1\t9\t5\n", [], "line 3: the end, 5, lies before the start, 9"),
        ("chr1\t1,000\t2,000\n", [], "line 1: '1,000' is not a position"),
        ("chr1\t1.23E+07\t1.24E+07\n", [], "is not a position"),
        ("chr1\t0\t" + "9" * 400, [], "is not a whole number up to"),
        ("chr1\t0\t9\tg\t0\tplus\n", [], "column 6 holds 'plus'"),
        (BED.replace("+", "1").replace("-", "-1"), [], "line 2: column 6 holds '-1'"),
        (BED.replace("-", "C"), [], "line 2: column 6 holds 'C'"),
        *(
            (f"chr\tstart\tend\tname\t{names}\n" + BED.replace("-", "-1"), [], "line 3: column 6 holds '-1'")
            for names in (
                "score\tgene_strand",
                "score\tV6",
                "score\tstr",
                "score\tgene_direction",
                "strand",
                "score\tstrand\tnote",
            )
        ),
        ("Chromosome/scaffold name\tGene start (bp)\tGene end (bp)\nchr1\t11\t100\n", [], "this is a BioMart table"),
        ("chr start end name\n1 2 10 100 g1\n", [], "line 2: there is one more field than the header"),
        ("seqnames start end width strand\nchr1 11 100 90 +\n", [], "line 2: this is a GRanges table"),
        (BED.encode("utf-16"), [], "not UTF-8 text"),
        (GFF.replace("\t11\t100", "\t0\t100"), [], "line 3: the start is 0"),
        (GFF + "chr2\tx\tgene\t7", [], "line 7: 4 columns"),
        (GFF.replace("gene", "LTR"), [], "no feature has the type gene; give --feature-type all, or some of LTR (2)"),
        (GFF, ["--feature-type", "gene,mrna"], "no feature has the type mrna"),
    ],
)
def test_a_bad_annotation_gets_one_line(bench, text, options, message):
    assert message in bench.error("regions", "--annotation", bench.file(text), *options, bench.counts(bench.sites()))
