"""What hmmimpute fits, as tables: the decay of neighbour correlation, and a saved model."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from methstream.impute.decay import DISTANCES, NeighbourCorrelation
from methstream.impute.diagnosis import transitions
from methstream.impute.saved import SavedModel, load_model
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.stats.analyses import CorrelationOptions
from methstream.stats.fitted_plots import draw_correlation, draw_model
from methstream.tables.analysis import Path, ResultTable
from methstream.tables.results import (
    NO_INTEGER,
    Table,
    as_field,
    stack,
)


def correlation(
    sites: Iterable[Sites], options: CorrelationOptions | None = None, *, runtime: Runtime | None = None
) -> ResultTable:
    """The correlation of neighbours' levels by distance, with the curves that hmmimpute fits."""
    options = options or CorrelationOptions()
    neighbours = NeighbourCorrelation(options.contexts, separate=options.separate)
    for chunk in sites:
        neighbours.add(chunk)
    return ResultTable(correlation_table(neighbours), draw_correlation, runtime=runtime)


def model(path: Path, *, runtime: Runtime | None = None) -> ResultTable:
    """The convergence, emissions and transitions of a model from hmmimpute --save-model."""
    saved = load_model("/dev/stdin" if path == "-" else path)
    return ResultTable(_model_table(saved), draw_model, runtime=runtime)


def correlation_table(neighbours: NeighbourCorrelation) -> Table:
    """Where no correlation is known, the curve would be its prior alone, and is left out."""
    return stack(
        {
            "contexts": f"{curve.first}-{curve.second}",
            "distance": DISTANCES,
            "pairs": curve.pairs.astype(np.int64),
            "correlation": curve.correlation,
            **{
                name: np.nan if np.isnan(curve.correlation).all() else getattr(curve, name)
                for name in ("fitted", "amplitude", "decay")
            },
        }
        for curve in neighbours.curves()
    )


def _model_table(saved: SavedModel) -> Table:
    """One value in each row. `quantity` says what it is, and the columns that do not apply to it are NA."""
    model, states = saved.method.model, saved.method.state_names
    rates = {"conversion_rate": model.conversion, "over_conversion_rate": model.over_conversion}
    parts = [_rows(name, np.nan if rate is None else rate, context="CG") for name, rate in rates.items()]
    for chain, fit in saved.fits.items():
        per_site = [step.log_likelihood / max(step.sites, 1) for step in fit.history]
        steps: dict[str, Any] = {"context": as_field(chain), "iteration": np.arange(len(per_site))}
        parts.append(_rows("converged", float(fit.converged), context=as_field(chain)))
        parts.append(_rows("log_likelihood_per_site", per_site, **steps))
        parts.append(_rows("sites_fitted", [float(step.sites) for step in fit.history], **steps))
    for found in saved.emissions:
        reads: dict[str, Any] = {"context": as_field(found.context), "reads_total": found.total}
        reads["reads_methylated"] = np.arange(found.total + 1)
        parts.append(_rows("sites_observed", found.observed, state="all", **reads))
        expected = zip((*states, "all"), (*found.expected, found.expected.sum(0)), strict=True)
        parts += [_rows("sites_expected", sites, state=state, **reads) for state, sites in expected]
    for step in transitions(saved.method):
        place: dict[str, Any] = {"context": step.contexts, "distance": step.distance * saved.bin_size}
        for state, chances in zip(states, step.matrix, strict=True):
            parts.append(_rows("transition", chances, state=state, next_state=states, **place))
    return stack(parts)


def _rows(quantity: str, value: Any, **columns: Any) -> dict[str, Any]:
    words = dict.fromkeys(("context", "state", "next_state"), "NA")
    numbers = dict.fromkeys(("iteration", "reads_total", "reads_methylated", "distance"), NO_INTEGER)
    return {"quantity": quantity} | words | numbers | columns | {"value": value}
