"""Models as JSON files. docs/imputation.md gives the layout, which every later release must still read."""

import json
import os
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from methstream import __version__
from methstream.errors import DataError
from methstream.hmm.em import Fit, Iteration
from methstream.impute.diagnosis import Emissions
from methstream.impute.methods import Method, method_from_json

FORMAT = "methstream model"
FORMAT_VERSION = 1
_MOST_BYTES = 16 << 20


@dataclass(frozen=True)
class SavedModel:
    method: Method
    bin_size: int
    fits: dict[str, Fit[object]]  # by the name of the chain
    fitted_contexts: list[str]  # the classes that had reads
    emissions: list[Emissions]

    def as_bytes(self) -> bytes:
        content = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "written_by": f"methstream {__version__}",
            "method": self.method.name,
            "bin_size": self.bin_size,
            "states": self.method.state_names,
            "fitted_contexts": self.fitted_contexts,
            "conversion_rate": self.method.model.conversion,
            "over_conversion_rate": self.method.model.over_conversion,
            "parameters": self.method.model.as_json(),
            "fits": {
                chain: {"converged": bool(fit.converged), "iterations": [step._asdict() for step in fit.history]}
                for chain, fit in self.fits.items()
            },
            "emissions": [
                vars(part) | {"observed": part.observed.tolist(), "expected": part.expected.tolist()}
                for part in self.emissions
            ],
        }
        return json.dumps(content | {"checksum": _checksum(content)}, indent=1).encode() + b"\n"


def load_model(path: str | os.PathLike[str]) -> SavedModel:
    def refusal(cause: str) -> DataError:
        return DataError(f"{os.fspath(path)}: {cause}")

    with open(path, "rb") as file:
        text = file.read(_MOST_BYTES)
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        raise refusal("not whole JSON: a model that is cut short or damaged, or no model; save it again") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise refusal("not a methstream model; make one with hmmimpute --save-model")
    if (version := content.get("format_version")) != FORMAT_VERSION:
        raise refusal(f"the model has format version {version}, and this release reads {FORMAT_VERSION}; upgrade")
    if (checksum := content.pop("checksum", None)) is not None and checksum != _checksum(content):
        raise refusal('the model is damaged; save it again or, if you edited it, remove its "checksum"')
    try:
        return _from_json(content)
    except (KeyError, TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise refusal(f"the model is damaged ({cause}); save it again") from None


def _from_json(content: dict[str, Any]) -> SavedModel:
    method = method_from_json(content["method"], content["parameters"])
    if not isinstance(content["bin_size"], int) or not 1 <= content["bin_size"] < 2**62:
        raise ValueError("the bin size is not a count of bases")
    fits: dict[str, Fit[object]] = {}
    for chain, fit in content["fits"].items():
        history = [Iteration(int(step["sites"]), float(step["log_likelihood"])) for step in fit["iterations"]]
        if not history:
            raise ValueError("a fit has no iterations")
        fits[chain] = Fit(method.model, history, bool(fit["converged"]))
    emissions = []
    for part in content["emissions"]:
        total, states = int(part["total"]), len(method.state_names)
        observed = np.array(part["observed"], np.float64).reshape(total + 1)
        expected = np.array(part["expected"], np.float64).reshape(states, total + 1)
        emissions.append(Emissions(str(part["context"]), total, observed, expected))
    return SavedModel(method, content["bin_size"], fits, list(map(str, content["fitted_contexts"])), emissions)


def _checksum(content: dict[str, Any]) -> str:
    """Of the values and not the text, so that a file which another tool has laid out anew still opens."""
    values = json.loads(json.dumps(content), parse_int=float)
    return f"{zlib.crc32(json.dumps(values, sort_keys=True).encode()):08x}"
