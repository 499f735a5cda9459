import json
from pathlib import Path

import numpy as np
import pytest

from methstream.errors import DataError, UsageError
from methstream.impute import diagnosis
from methstream.impute.imputation import impute
from methstream.impute.options import ImputeOptions
from methstream.impute.saved import load_model
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.tables.reader import read_table

VERSION_1 = Path(__file__).parent / "version1"
VERSION_2 = Path(__file__).parent / "version2"


def called(sites, **options):
    return Sites.join(list(impute([sites], ImputeOptions(**options), Runtime())))


@pytest.mark.parametrize(
    "options",
    [
        {"method": "regional"},
        {"method": "joint", "contexts": "six", "states": 3, "update": "constrained"},
        {"method": "separate", "decay": float("inf")},
        {"method": "joint", "bin_size": 20, "decay": 100},
    ],
    ids=str,
)
def test_a_saved_model_gives_the_same_calls(counts, tmp_path, options):
    sites, path, copy = counts(4000), tmp_path / "model.json", tmp_path / "copy.json"
    fitted = called(sites, save_model=path, max_iter=12, **options)
    for loaded in called(sites, model=path, save_model=copy), called(sites, model=path, **options):
        for name, column in fitted.columns().items():
            np.testing.assert_array_equal(loaded.columns()[name], column)
    assert copy.read_bytes() == path.read_bytes()
    json.loads(path.read_bytes(), parse_constant=pytest.fail)


@pytest.mark.parametrize("method", ["regional", "joint", "separate"])
def test_a_saved_model_describes_its_fit(counts, tmp_path, method):
    sites = counts(8000)
    called(sites, method=method, save_model=tmp_path / "model.json", max_iter=12)
    saved = load_model(tmp_path / "model.json")
    assert all(fit.history[-1].log_likelihood > fit.history[0].log_likelihood for fit in saved.fits.values())
    assert [part.context for part in saved.emissions] == ["CG", "CHG", "CHH"]
    for context_class, part in enumerate(saved.emissions):
        own = sites.methylated[(sites.context_class == context_class) & (sites.total == part.total)]
        assert part.observed.tolist() == np.bincount(own, minlength=part.total + 1).tolist()
        np.testing.assert_allclose(part.expected.sum(axis=0) / len(own), part.observed / len(own), atol=0.08)
    pairs = {step.contexts for step in diagnosis.transitions(saved.method)}
    assert len(pairs) == {"regional": 1, "joint": 9, "separate": 3}[method]
    near, *_, far = diagnosis.transitions(saved.method)[:4]
    np.testing.assert_allclose([near.matrix.sum(axis=1), far.matrix.sum(axis=1)], 1)
    assert np.trace(near.matrix) > np.trace(far.matrix)


@pytest.mark.parametrize("method", ["joint", "regional"])
def test_a_model_of_format_version_1_still_gives_its_calls(method):
    wanted = Sites.join(list(read_table(VERSION_1 / f"{method}.tsv", Runtime())))
    found = called(wanted, model=VERSION_1 / f"{method}.json")
    np.testing.assert_allclose(found.calls.level, wanted.calls.level, atol=1e-5)
    np.testing.assert_allclose(found.calls.posterior_meth, wanted.calls.posterior_meth, atol=1e-4)


def test_a_model_of_format_version_1_opens_whole_and_can_be_saved_anew(tmp_path):
    path, copy = VERSION_1 / "regional.json", tmp_path / "copy.json"
    sites = Sites.join(list(read_table(VERSION_1 / "regional.tsv", Runtime())))
    first = called(sites, model=path, save_model=copy)
    old, new = json.loads(path.read_bytes()), json.loads(copy.read_bytes())
    assert new["format_version"] == 2
    assert not any(new["parameters"]["allowances"].values())
    for key in ("states", "fits", "emissions", "fitted_contexts", "bin_size"):
        assert new[key] == old[key]
    for key in ("conversion_rate", "over_conversion_rate"):
        assert new[key] == pytest.approx(old[key])
    np.testing.assert_array_equal(called(sites, model=copy).calls.level, first.calls.level)


def test_a_model_of_format_version_2_still_gives_its_calls():
    wanted = Sites.join(list(read_table(VERSION_2 / "regional.tsv", Runtime())))
    found = called(Sites.join(list(read_table(VERSION_2 / "counts.CX", Runtime()))), model=VERSION_2 / "regional.json")
    np.testing.assert_allclose(found.calls.level, wanted.calls.level, atol=1e-5)
    np.testing.assert_allclose(found.calls.posterior_meth, wanted.calls.posterior_meth, atol=1e-4)


def test_a_model_of_bins_refuses_a_bin_size_of_1(counts, tmp_path):
    called(counts(500), bin_size=20, max_iter=3, save_model=tmp_path / "model.json")
    with pytest.raises(UsageError, match="another --bin-size"):
        called(counts(500), model=tmp_path / "model.json", bin_size=1)


@pytest.mark.parametrize("option", [{"method": "separate"}, {"states": 3}, {"decay": 7}, {"bin_size": 10}], ids=str)
def test_options_that_contradict_the_model_are_refused(counts, option):
    with pytest.raises(UsageError, match="fitted with another"):
        called(counts(10), model=VERSION_1 / "joint.json", **option)


def test_a_cut_or_flipped_file_is_refused_or_means_the_same(tmp_path):
    text, path, rng = (VERSION_1 / "joint.json").read_bytes(), tmp_path / "model.json", np.random.default_rng(0)
    for size in rng.integers(len(text) - 1, size=50):
        path.write_bytes(text[:size])
        with pytest.raises(DataError, match=r"model\.json: .*cut short"):
            load_model(path)
    intact = load_model(VERSION_1 / "joint.json").as_bytes()
    for place, bit in rng.integers((len(text), 8), size=(200, 2)).tolist():
        path.write_bytes(text[:place] + bytes([text[place] ^ 1 << bit]) + text[place + 1 :])
        try:
            assert load_model(path).as_bytes() == intact
        except DataError as error:
            assert "\n" not in str(error)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "not a methstream model"),
        ({"format_version": 3}, "format version 3"),
        ({"method": "binomial"}, "damaged"),
        ({"bin_size": 0}, "bin size"),
        ({"fits": []}, "damaged"),
        ({"parameters": None}, "damaged"),
        ({"rates": [[0.1, 1.5]] * 3}, "rates"),
        ({"rates": [[0.1, float("nan")]] * 3}, "rates"),
        ({"adjacent": [[[[0.5, 0.6]] * 2] * 3] * 3}, "sum to 1"),
        ({"decays": [[-1] * 3] * 3}, "decays"),
        ({"update": "constrained"}, "update"),
    ],
    ids=str,
)
def test_an_edited_model_is_still_checked(tmp_path, change, message):
    content = json.loads((VERSION_1 / "joint.json").read_bytes())
    del content["checksum"]
    (content if change.keys() <= content.keys() else content["parameters"]).update(change)
    (tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(DataError, match=message):
        load_model(tmp_path / "model.json")
