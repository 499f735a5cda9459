"""The parameters of older saved models, brought up to date so that they give the calls that they gave."""

from typing import Any

from methstream.impute.regional.allowances import NO_ALLOWANCES

_ONCE_OTHER_CHH = ("CAT", "CTT", "CAC", "CTC", "CCA")
# In format 1, the contexts of a class counted alike.
_CONTEXT_SHARES = {
    **dict.fromkeys(("CG within 8", "CG within 20", "CG within 60", "CG alone"), 1 / 4),
    **dict.fromkeys(("CCG", "CWG"), 1 / 2),
    **dict.fromkeys(("CAA", "CTA", "other CHH"), 1 / 3),
    **dict.fromkeys(_ONCE_OTHER_CHH, 0),
}


def from_format_1(parameters: dict[str, Any]) -> dict[str, Any]:
    weights = parameters["weights"]
    return parameters | {
        "weights": weights | dict.fromkeys(_ONCE_OTHER_CHH, weights["other CHH"]),
        "context_shares": _CONTEXT_SHARES,
        "unconverted_share": 0,
        "control_conversion": None,
        "needs_trinucleotides": False,
        "allowances": NO_ALLOWANCES.as_json(),
    }
