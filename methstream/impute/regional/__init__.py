"""The default model of hmmimpute. docs/models.md has its equations."""

from methstream.impute.regional.fit import fit_regional
from methstream.impute.regional.model import RegionalModel

__all__ = ["RegionalModel", "fit_regional"]
