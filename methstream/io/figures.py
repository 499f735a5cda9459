"""Figures in one style, saved so that the same data give the same bytes. matplotlib is imported on first use."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from methstream.errors import UsageError
from methstream.io.output import atomic_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# From the palette of Okabe and Ito. Each colour goes with a dash pattern, so that hue is never the only cue.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#000000", "#CC79A7", "#56B4E9", "#D55E00", "#999999")
DASHES = ("-", "--", "-.", ":") * 2
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")

# Without dates and version numbers.
_METADATA: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": {"Creator": None, "Date": None, "Format": None, "Type": None},
    "pdf": {"Creator": None, "Producer": None, "CreationDate": None},
}
_STYLE: dict[str, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.08,
    "figure.constrained_layout.use": True,
    "grid.color": "#E8E8E8",
    "legend.frameon": False,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "savefig.dpi": 120,
    "svg.fonttype": "none",
    "svg.hashsalt": "methstream",
    "text.parse_math": False,  # a $ in a name is a dollar sign; tick labels must do without mathtext too
}


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise UsageError("plots need the plot extra: pip install matplotlib")


@contextmanager
def styled_figure() -> Iterator["Figure"]:
    """An empty figure. Draw on it and render it inside the block."""
    require_matplotlib()
    import matplotlib.style
    from matplotlib.figure import Figure
    from matplotlib.rcsetup import cycler

    cycle = cycler(color=COLOURS, linestyle=DASHES)
    with matplotlib.style.context(["default", _STYLE, {"axes.prop_cycle": cycle}]):
        yield Figure()


def render(figure: "Figure", kind: str) -> bytes:
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(image, format=kind, metadata=_METADATA[kind])
    return image.getvalue()


@contextmanager
def plot_file(path: str | None) -> Iterator["Figure | None"]:
    """Enter this before the work, so that a plot which cannot be made fails early. No path gives no figure.

    The figure is saved if the block ends without error.
    """
    if path is None:
        yield None
        return
    kind = os.path.splitext(path)[1].lower().removeprefix(".")
    if kind not in _METADATA:
        raise UsageError(f"{path}: a plot's name must end in .png, .svg or .pdf")
    with styled_figure() as figure, atomic_file(path) as file:
        yield figure
        file.write(render(figure, kind))


def line_style(index: int) -> dict[str, Any]:
    """The look of the series `index`. CG, CHG and CHH are 0, 1 and 2 in every plot."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}


def label(name: str, width: int = 60) -> str:
    """A user's name for a title or a tick: short enough to fit, and free of characters that XML forbids."""
    text = "".join(letter if letter.isprintable() else "\N{REPLACEMENT CHARACTER}" for letter in name)
    return text if len(text) <= width else text[: width - 1] + "\N{HORIZONTAL ELLIPSIS}"
