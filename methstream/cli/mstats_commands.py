"""The subcommands of mstats. Each is a generator, so that its output is opened before its input is read."""

import argparse
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import fields, replace

from methstream.cli.mstats_job import Job, distinct_names, label_of, read_model
from methstream.cohort.agreement import compare
from methstream.cohort.population import Matrix, MatrixOptions, merged
from methstream.core import Bytes
from methstream.errors import DataError, UsageError
from methstream.io.figures import plot_file
from methstream.io.output import write_output
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.stats import findings, plots
from methstream.stats.confidence import Confidence
from methstream.stats.coverage import Coverage
from methstream.stats.overview import Overview
from methstream.stats.regions import Regions
from methstream.stats.sums import tapped
from methstream.stats.totals import Totals
from methstream.stats.windows import sum_windows
from methstream.summary import Summary, sample_name
from methstream.tables.results import as_field, as_tsv, to_rows, where
from methstream.tables.writer import write_table

Text = Iterator[Bytes]


def run_subcommand(options: argparse.Namespace, runtime: Runtime) -> Summary:
    with plot_file(options.plot) as figure:
        job = Job(options, runtime, figure)
        if options.subcommand == "merge":
            write_table(options.output, _merge(job), options.output_format, runtime, write_index=options.write_index)
        elif options.subcommand == "matrix":
            _write_matrix(job)
        else:
            write_output(options.output, _SUBCOMMANDS[options.subcommand](job), runtime)
    if job.tally.rows:
        job.summary.lines[:0] = job.tally.summary().lines
        job.summary.figures |= job.tally.summary().figures
    return job.summary


def _summary(job: Job) -> Text:
    totals = Totals(job.options.control)
    job.feed(totals.add)
    table = job.close_totals(totals)
    job.draw(plots.draw_summary, table)
    if job.options.json:
        yield json.dumps({row.pop("context"): row for row in to_rows(table)}, indent=2).encode() + b"\n"
    else:
        yield from as_tsv([table])


def _coverage(job: Job) -> Text:
    coverage = Coverage()
    job.feed(coverage.add)
    job.draw(plots.draw_coverage, table := coverage.table())
    yield from as_tsv([table])


def _confidence(job: Job) -> Text:
    confidence = Confidence(job.options.max_error)
    for sites in job.called(job.read(), job.options.input):
        confidence.add(sites)
    table = confidence.table()
    if not table["sites"].any():
        raise DataError("the calls have no posteriors; give a methylome from one of hmmimpute's HMM methods")
    job.summary.lines.append(findings.of_confidence(table, job.options.max_error))
    job.summary.figures["suggested_threshold"] = float(where(table, by="distance")["suggested_threshold"][-1])
    job.draw(plots.draw_confidence, table)
    yield from as_tsv([table])


def _correlation(job: Job) -> Text:
    from methstream.impute.decay import NeighbourCorrelation
    from methstream.stats.fitted import correlation_table
    from methstream.stats.fitted_plots import draw_correlation

    neighbours = NeighbourCorrelation(job.options.contexts, separate=job.options.separate)
    job.feed(neighbours.add)
    job.draw(draw_correlation, table := correlation_table(neighbours))
    yield from as_tsv([table])


def _profile(job: Job) -> Text:
    profiles = job.profiles()
    job.feed(*(profile.add for profile in profiles))
    table = job.close_profiles(profiles)
    job.draw(plots.draw_profile, table, job.options.flank)
    yield from as_tsv([table])


def _windows(job: Job) -> Text:
    overview = Overview(job.options.size)
    chunks = job.read() if job.figure is None else tapped(job.read(), overview.add)
    yield from as_tsv(windows.columns() for windows in sum_windows(chunks, job.options.size))
    job.draw(plots.draw_overview, overview)


def _regions(job: Job) -> Text:
    if len(job.options.annotation) > 1:
        raise UsageError("regions takes one --annotation; run it once for each")
    regions = Regions(job.features(job.options.annotation[0]), job.runtime)
    job.feed(regions.add)
    job.close_features(regions.features)
    yield from as_tsv(regions.batches())
    job.draw(plots.draw_regions, regions.features_by_level)


def _compare(job: Job) -> Text:
    join = job.new_join()
    for path in job.options.inputs:
        join.shelf.add(job.called(map(join.shelf.adopt, job.read(path)), path))
    table = compare(join)
    if not join.shared:
        raise DataError(
            f"{' and '.join(job.options.inputs)} have no site in common, on {join.shelf.contigs.spellings()}; "
            "give tables that were made with the same reference"
        )
    job.close_join(join)
    job.summary.lines.append(f"compared the {join.shared:,} sites that both have")
    job.summary.figures |= {"sites_compared": join.shared, "f1": float(table["f1"][-1])}
    job.draw(plots.draw_comparison, table)
    yield from as_tsv([table])


def _saturation(job: Job) -> Text:
    from methstream.stats.saturation import saturate

    options, label = job.options, label_of(job.options.input)
    table = saturate(job.read(), options.method, options.fractions, options.seed, job.runtime, label)
    job.draw(plots.draw_saturation, table)
    yield from as_tsv([table])


def _merge(job: Job) -> Iterator[Sites]:
    join, coverage = job.new_join(), Coverage()
    for number, path in enumerate(job.options.inputs):
        join.shelf.add(replace(sites, calls=None) for sites in job.read(path, complete=number == 0))
    yield from tapped(merged(join), coverage.add)
    job.close_join(join)
    job.draw(plots.draw_coverage, coverage.table())


def _write_matrix(job: Job) -> None:
    options = job.options
    samples = options.names or distinct_names(options.inputs, lambda path: sample_name("mstats", [path]))
    if not len(options.inputs) == len(samples) == len(set(samples)):
        raise UsageError(f"--names needs {len(options.inputs)} different names, one for each table")
    join = job.new_join()
    choices = MatrixOptions(**{choice.name: getattr(options, choice.name) for choice in fields(MatrixOptions)})
    matrix = Matrix(join, list(map(as_field, samples)), choices)

    def rows() -> Text:
        for number, path in enumerate(options.inputs):
            join.shelf.add(map(matrix.prepared, job.read(path, complete=number == 0)))
        yield from as_tsv(matrix.batches(), matrix.header())

    def rows_then_spectrum() -> Text:
        write_output(options.output, rows(), job.runtime)
        yield from as_tsv([matrix.spectrum()])

    write_output(options.spectrum or os.devnull, rows_then_spectrum(), job.runtime)
    job.close_join(join)
    complete = int(where(matrix.spectrum(), context="all")["sites"].sum())
    job.summary.lines.append(f"wrote {matrix.rows:,} sites; {complete:,} have a call in every sample")
    if not matrix.rows:
        job.summary.warnings.append("no site is left by --context and --min-samples, so the matrix is empty")
    job.summary.figures |= {"sites_written": matrix.rows, "sites_called_in_every_sample": complete}
    job.draw(plots.draw_spectrum, matrix.spectrum())


def _model(job: Job) -> Text:
    from methstream.stats.fitted_plots import draw_model

    table = read_model(job.options.input)
    job.draw(draw_model, table)
    yield from as_tsv([table])


def _report(job: Job) -> Text:
    from methstream.cli.mstats_report import report

    return report(job)


_SUBCOMMANDS: dict[str, Callable[[Job], Text]] = {
    "summary": _summary,
    "coverage": _coverage,
    "confidence": _confidence,
    "correlation": _correlation,
    "profile": _profile,
    "windows": _windows,
    "regions": _regions,
    "compare": _compare,
    "saturation": _saturation,
    "model": _model,
    "report": _report,
}
