"""The report: its opening, several samples, and the JSON of bamrescue and cgcount."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from methstream import api
from methstream.cli import bamrescue, cgcount
from methstream.io.figures import styled_figure
from methstream.io.output import write_output
from methstream.simulate import Design, Simulation
from tests.stats.test_commands import ODD, Page, saved_model

QUICK = api.ReportOptions(no_saturation=True)
# As version 0.1.0 wrote it, less most of its figures.
OLD_COUNTS = {"records": 1000, "counted": 400, "dropped_secondary": 100, "dropped_duplicate": 450}


def without_plots(page):
    return Page(replace(page, sections=[replace(part, draw=None) for part in page.sections]).as_html().decode())


def titles(page):
    return [notice.title for notice in page.opening.notices]


def simulated(depth, **settings):
    return list(Simulation(Design(contigs=(30_000,), depth=2 * depth, **settings)).counts())


def json_report(bench, sample, name, tool="cgcount", figures=OLD_COUNTS):
    return bench.file(json.dumps({"id": f"methstream_{tool}", "data": {sample: figures}}), name)


@pytest.fixture(scope="module")
def filtered(tmp_path_factory):
    """A folder with the table and the reports of a sample named leaf."""
    folder, simulation = tmp_path_factory.mktemp("leaf"), Simulation(Design(contigs=(20_000,), paired=True))
    write_output(folder / "ref.fa", simulation.fasta(), api.Runtime())
    simulation.write_bam(folder / "leaf.bam")
    common = f"-q -@1 --sample leaf -T {folder}/ref.fa"
    rescue = f"{common} {folder}/leaf.bam -o {folder}/rescued.bam --report {folder}/rescue.json"
    count = f"{common} {folder}/rescued.bam -o {folder}/leaf.CX --report {folder}/count.json --mbias {folder}/mbias"
    assert bamrescue.main(rescue.split()) == cgcount.main(count.split()) == 0
    return folder


def test_it_states_only_the_correlations_that_it_measured():
    page = api.report(simulated(10, profile="unmethylated", unconverted_share=0), QUICK).page
    (text,) = (section.text for section in page.sections if section.title == "Neighbour correlation")
    (correlation,) = re.findall(r"correlate at (\S+) in CHH\.", text)
    assert abs(float(correlation)) < 0.1


def test_it_opens_with_an_estimated_conversion_rate_that_corrects_no_level():
    page = api.report(simulated(10, non_conversion=0.04, unconverted_share=0), QUICK).page
    (figures,) = page.opening.figures.values()
    assert list(figures)[:2] == ["Conversion rate", "Mean depth"]
    value, note, is_poor = figures["Conversion rate"]
    assert (float(value.rstrip("%")), note, is_poor) == (pytest.approx(96, abs=0.5), "estimated", True)
    assert titles(page) == ["Conversion is poor"]
    assert "These levels include the cytosines that escaped conversion" in page.sections[0].text


def test_a_library_that_was_hardly_converted_gets_a_notice():
    page = api.report(simulated(5, non_conversion=0.6), QUICK).page
    (figures,) = page.opening.figures.values()
    assert titles(page) == ["Conversion may have failed"] and figures["Conversion rate"].is_poor


def test_the_title_says_when_only_a_region_is_shown(bench):
    table = api.read_table(bench.counts(bench.sites(), "leaf"), region="chr1:1-200")
    assert api.report(table, QUICK).page.title == "Methylome report: leaf, in chr1:1-200"


@pytest.mark.parametrize("form", ["all sites", "covered sites", "deep organelle"])
def test_a_sparse_library_is_called_so_whatever_its_mean_depth(form):
    (sites,) = simulated(0.1)
    if form == "covered sites":
        sites = sites[sites.total > 0]
    elif form == "deep organelle":
        sites.total[:50] = 5000
    result = api.report([sites], QUICK)
    assert titles(result.page) == ["This library is too sparse to trust"]
    assert "The limit is 40%" in without_plots(result.page).text
    assert any("too sparse" in warning for warning in result.summary().warnings)


def test_deep_patches_are_not_called_sparse():
    (sites,) = simulated(10)
    sites.total[500:] = sites.methylated[500:] = 0
    assert titles(api.report([sites], QUICK).page) == ["Most of the genome has no reads"]


def test_several_samples_have_the_figures_of_their_own_reports_and_keep_their_colours(bench):
    (empty,) = simulated(1)
    empty.total[:] = empty.methylated[:] = 0
    tables = {"empty": [empty], ODD: list(api.impute(simulated(3))), "_thin": simulated(0.1)}
    page = api.report(tables, replace(QUICK, no_saturation=False, fractions=(0.5,))).page
    for name, table in tables.items():
        assert [page.opening.figures[name]] == list(api.report(table, QUICK).page.opening.figures.values())
    assert titles(page) == ["Too sparse to trust: empty and _thin"]
    shown = without_plots(page)
    assert "b" not in shown.tags and ODD in shown.text
    legends = set()
    for section in page.sections[1:]:
        with styled_figure() as figure:
            section.draw(figure)
        (legend,) = figure.legends
        legends.add(tuple((a.get_text(), b.get_color()) for a, b in zip(legend.texts, legend.get_lines(), strict=True)))
    (legend,) = legends
    assert [name for name, _ in legend] == list(tables)


def test_no_raw_column_name_is_shown(bench, filtered):
    options = api.ReportOptions(
        annotation=(bench.file("chr1\t100\t300\n", "genes.bed"),),
        control=("chr2",),
        model=saved_model(bench),
        fractions=(0.5,),
        include=(filtered,),
        sample="leaf",
    )
    page = api.report(api.read_table(bench.methylome(bench.sites())), options).page
    assert len(page.sections) == 10
    text = without_plots(replace(page, notes=[])).text
    assert not re.findall(r"\w+_\w+|posteriorMax|rc\.meth|uninformative|\bnan\b", text)


def test_the_filters_reports_are_matched_by_name_or_by_the_sheet(bench, filtered):
    json_report(bench, "another name", "old.json")
    rows = [
        ("sample", "file", "cgcount_report"),
        ("root", filtered / "leaf.CX", "old.json"),
        ("leaf", filtered / "leaf.CX", ""),
    ]
    page = api.report(api.read_samples(bench.lines(rows)), replace(QUICK, include=(filtered,))).page
    root, leaf = page.opening.figures.values()
    assert (root["Reads counted"].value, root["Marked duplicates"].value) == ("44.4%", "50.0%")
    rescue = json.loads((filtered / "rescue.json").read_text())["data"]["leaf"]
    assert leaf["Multireads placed"].value == f"{rescue['placed'] / rescue['multireads']:.1%}"
    assert "Multireads placed" not in root
    assert titles(page) == ["Most reads were dropped", "Check the JSON reports"]
    (mbias,) = [section for section in page.sections if section.title == "M-bias"]
    assert mbias.by_sample == {"leaf": "No trimming is suggested."}
    with styled_figure() as figure:
        mbias.draw(figure)
    assert [np.isfinite(line.get_ydata()).any() for line in figure.axes[0].lines] == [False, True]


def test_a_lone_sample_takes_a_report_of_another_name_and_says_so(bench):
    figures = OLD_COUNTS | {"suggested_trimming": "&lt;b&gt;"}
    options = replace(QUICK, include=(json_report(bench, "&lt;b&gt;", "a.json", figures=figures),))
    shown = without_plots(api.report(simulated(0.1), options).page)
    assert "is of a sample named <b>" in shown.text and "b" not in shown.tags
    assert "The reads' ends are biased" in shown.text


def test_a_wrong_report_is_refused_before_any_table_is_read(bench):
    tables = bench.file("not a table", "a.CX"), bench.file("not a table", "b.CX")
    first = json_report(bench, "a", "first.json")
    (bench.folder / "none").mkdir()
    wrong = {
        bench.file("sample\tfile\n"): "this is not JSON",
        bench.file("[1]"): "not a report of methstream's",
        json_report(bench, "a", "calls.json", "hmmimpute"): "this is a report of hmmimpute",
        json_report(bench, "b", "altered.json", figures={"records": "many"}): "has been altered",
        json_report(bench, "c", "other.json"): "is of c, and the samples are a, b",
        json_report(bench, "a", "second.json"): "is already cgcount's report on a",
        bench.folder / "none": "no .json file there",
        bench.folder / "absent.json": "No such file",
    }
    for path, message in wrong.items():
        line = bench.error("report", "--include", first, "--include", path, *tables)
        assert message in line and path.name in line
