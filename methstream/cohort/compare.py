"""One methylome scored against another."""

from collections.abc import Iterable, Sequence

from methstream.cohort.plots import draw_comparison
from methstream.errors import DataError, UsageError
from methstream.impute.agreement import Agreement
from methstream.impute.default_calls import as_methylome
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.summary import Summary
from methstream.tables.analysis import ResultTable, label_of
from methstream.tables.join import SampleJoin


def compare(tables: Sequence[Iterable[Sites]], *, runtime: Runtime | None = None) -> ResultTable:
    """Score the second of two tables with the first as the truth, at the sites that both have."""
    if len(tables) != 2:
        raise UsageError(f"compare takes two tables, not {len(tables)}")
    runtime, summary, agreement = runtime or Runtime(), Summary(), Agreement()
    join = SampleJoin([as_methylome(table, summary, runtime) for table in tables], posteriors=False, runtime=runtime)
    for chunk in join:
        both = chunk.present[:, 0] & chunk.present[:, 1]
        agreement.add(chunk.sample(0)[both], chunk.sample(1)[both])
    if not join.shared:
        raise DataError(
            f"{' and '.join(map(label_of, tables))} have no site in common, on {join.contigs.spellings()}; "
            "give tables that were made with the same reference"
        )
    table = agreement.table()
    figures: dict[str, int | float | str | None] = {"sites_compared": join.shared, "f1": float(table["f1"][-1])}
    summary += join.summary() + Summary([f"compared the {join.shared:,} sites that both have"], figures)
    return ResultTable(table, draw_comparison, summary, runtime)
