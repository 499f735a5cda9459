"""The analyses as functions."""

import pytest

from methstream import api
from methstream.cli import mstats


def test_every_subcommand_s_function_is_in_the_api():
    for analysis in mstats.SUBCOMMANDS.values():
        module, name = analysis.function.split(":")
        assert getattr(api, name).__module__ == module


@pytest.mark.parametrize("name", ["summary", "coverage", "confidence", "correlation", "windows", "regions", "profile"])
def test_pandas_and_files_hold_what_the_command_prints(bench, name):
    table, bed = bench.methylome(bench.sites()), bench.file("chr1\t0\t99\tgene\n10\t5\t6\n")
    annotated = {"regions": api.RegionOptions, "profile": api.ProfileOptions}.get(name)
    options, words = ([annotated(annotation=(bed,))], ["--annotation", bed]) if annotated else ([], [])
    function = api.summarize if name == "summary" else getattr(api, name)
    text = bench.text(name, *words, table)
    bench.check_frame(function(api.read_table(table), *options).to_pandas(), text)
    function(api.read_table(table), *options).write(bench.folder / "out")
    assert (bench.folder / "out").read_text() == text


def test_a_streamed_result_comes_in_batches_and_only_once(bench):
    chunks = api.read_table(bench.counts(bench.sites()), runtime=api.Runtime(chunk_sites=50))
    result = api.windows(chunks, api.WindowOptions(size=1))
    sizes = [len(frame) for frame in result.frames()]
    assert sum(sizes) == 399 and max(sizes) <= 50
    with pytest.raises(api.UsageError, match="read once"):
        result.to_pandas()


def test_sites_in_pandas(bench):
    sites = bench.sites()
    chunk = api.Sites.join(list(api.read_table(bench.methylome(sites))))
    columns = ["contig", "position", "strand", "context", "methylated", "total", "posterior_max", "status", "level"]
    for row, site in zip(chunk.to_pandas()[columns].itertuples(index=False), sites, strict=True):
        assert tuple(row) == pytest.approx(tuple(site), abs=1e-6)


@pytest.mark.parametrize("words", [["windows", "--size", "0"], ["saturation", "--fractions", "0.5,2"], ["profile"]])
def test_bad_options_are_refused_before_the_table_is_read(bench, words):
    assert (words[1:] or ["--annotation"])[0] in bench.error(*words, "absent", status=2)


def test_an_output_that_cannot_be_written_stops_the_run_before_the_table_is_read(bench, capfd):
    for name in ("summary", "windows", "merge", "matrix"):
        assert mstats.main([name, "-o", str(bench.folder / "no" / "out"), "absent"]) == 1
        assert "cannot write" in capfd.readouterr().err


def test_a_table_can_be_closed_before_its_end(bench):
    chunks = api.read_table(bench.counts(bench.sites()), runtime=api.Runtime(chunk_sites=50))
    assert len(next(chunks)) == 50
    chunks.close()
    with pytest.raises(api.UsageError, match="read once"):
        list(chunks)


@pytest.mark.parametrize("called", [False, True])
def test_a_stream_that_is_read_twice_raises(bench, called):
    runtime = api.Runtime(chunk_sites=50)
    stream = api.read_table(bench.counts(bench.sites()), runtime=runtime)
    if called:
        stream = api.impute(stream, api.ImputeOptions(method="binomial"), runtime=runtime)
    assert len(next(stream)) + len(next(iter(stream))) + sum(map(len, stream)) == 399
    for read_again in (list, next, api.summarize, lambda sites: list(api.merge([sites]))):
        with pytest.raises(api.UsageError, match="read once"):
            read_again(stream)


def test_one_stream_cannot_be_two_samples(bench):
    stream = api.read_table(bench.counts(bench.sites()))
    with pytest.raises(api.UsageError, match="read once"):
        api.matrix([stream, stream]).to_pandas()


def test_a_table_with_no_contexts_has_a_total_and_no_more(bench):
    path = bench.lines([("c", n, n, 25, 1, 3) for n in range(1, 9)])
    assert api.summarize(api.read_table(path))["unknown"].reads_total == 32
    annotation = (str(bench.file("c\t0\t5\n")),)
    for analyse in (
        api.coverage,
        api.confidence,
        api.correlation,
        api.saturation,
        api.report,
        lambda table: list(api.impute(table)),
        lambda table: list(api.merge([table])),
        lambda table: api.compare([table, []]),
        lambda table: api.matrix([table]).to_pandas(),
        lambda table: api.windows(table).to_pandas(),
        lambda table: api.profile(table, api.ProfileOptions(annotation=annotation)),
        lambda table: api.regions(table, api.RegionOptions(annotation=annotation)).to_pandas(),
    ):
        with pytest.raises(api.DataError, match="gives no contexts"):
            analyse(api.read_table(path))


@pytest.mark.parametrize(
    "options, name, value",
    [
        (api.CountOptions, "regions", None),
        (api.CountOptions, "min_depth", None),
        (api.CountOptions, "min_mapq", "10"),
        (api.WindowOptions, "size", 1e3),
        (api.MatrixOptions, "min_level", "0.5"),
    ],
)
def test_an_option_of_the_wrong_type_is_named(options, name, value):
    with pytest.raises(api.UsageError, match=f"{name} takes a"):
        options(**{name: value})


@pytest.mark.parametrize(
    "call",
    [
        api.impute,
        api.convert,
        lambda path: api.write_table(path, path + ".copy", "cx"),
        lambda path: api.summarize({"leaf": path}),
        lambda path: api.matrix([path, path]),
        lambda path: api.merge([path, path]),
        lambda path: api.dmr({"a": [path], "b": [api.Replicate(path)]}),
        lambda path: list(api.impute_cohort({"a": path, "b": path})),
    ],
)
def test_a_path_in_place_of_a_table_is_named_as_the_mistake(bench, call):
    with pytest.raises(api.UsageError, match="is a path; give tables as read_table returns them"):
        call(str(bench.counts(bench.sites())))
