import os
import pickle
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.isotonic import IsotonicRegression
from statsmodels.iolib.summary2 import summary_col
from storage.saved_models import CONTEXT, MODELS, behaviour, fitted, rows
from storage.tampering import members_of

import gamformula as gf
from gamformula.smoothers import SMOOTHERS

ELSEWHERE = """
import pickle, sys
from pathlib import Path
import gamformula as gf
from storage.saved_models import CONTEXT, behaviour
for path in Path(sys.argv[1]).glob("*.gam"):
    path.with_suffix(".out").write_bytes(pickle.dumps(behaviour(gf.load(path, context=CONTEXT))))
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gam"


def test_the_models_cover_every_smoother_and_family():
    assert {term.function for name in MODELS for term in fitted(name).model.formula if hasattr(term, "function")} == {
        *SMOOTHERS
    }
    exported = {each for each in vars(gf.families).values() if isinstance(each, type)}
    families = {each for each in exported if issubclass(each, gf.families.Family)} - {gf.families.Family}
    assert {type(fitted(name).family) for name in MODELS} == families


def test_a_new_process_gives_identical_results(tmp_path):
    for number, name in enumerate(MODELS):
        fitted(name).save(tmp_path / f"{number}.gam")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    subprocess.run([sys.executable, "-c", ELSEWHERE, tmp_path], env=environment, check=True)
    for number, name in enumerate(MODELS):
        found, expected = pickle.loads((tmp_path / f"{number}.out").read_bytes()), behaviour(fitted(name))
        assert [key for key in expected if not expected[key].equals(found[key])] == [], name


@pytest.mark.parametrize("name", MODELS)
def test_results_pickle_with_their_rows(name):
    copy = pickle.loads(pickle.dumps(fitted(name)))
    pd.testing.assert_series_equal(copy.resid_deviance, fitted(name).resid_deviance, check_exact=True)
    pd.testing.assert_series_equal(copy.predict(rows()), fitted(name).predict(rows()))
    assert str(copy.summary()) == str(fitted(name).summary())


def test_results_go_to_joblib_workers_and_back(path):
    fitted("by").save(path)
    fits, data = [*map(fitted, MODELS), gf.load(path)], rows()
    # Above the threshold, an array reaches the worker as a read-only memory map.
    use = joblib.delayed(lambda fit: (fit, fit.get_prediction(data).summary_frame()))
    with joblib.Parallel(2, max_nbytes=10_000) as parallel:
        for fit, (copy, frame) in zip(fits, parallel(map(use, fits)), strict=True):
            pd.testing.assert_frame_equal(frame, fit.get_prediction(data).summary_frame())
            pd.testing.assert_series_equal(copy.params, fit.params)


@pytest.mark.parametrize("name", ["splines", "local", "wide", "parametric"])
def test_the_same_fit_gives_the_same_bytes(name, path):
    fitted(name).save(path)
    first = path.read_bytes()
    gf.load(path).save(path)
    assert path.read_bytes() == first
    fitted.__wrapped__(name).save(path)
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    "use",
    [
        lambda fit: fit.resid,
        lambda fit: fit.fittedvalues,
        lambda fit: fit.predict(),
        lambda fit: fit.check(),
        lambda fit: fit.drop1(),
        lambda fit: fit.bootstrap(),
        lambda fit: fit.concurvity(),
        lambda fit: fit.plot(residuals=True, pyplot=False),
        lambda fit: gf.anova(fit, fit),
    ],
)
def test_what_needs_the_rows_says_so(use, path):
    fitted("by").save(path)
    with pytest.raises(gf.GamError, match="needs the rows"):
        use(gf.load(path))


def test_a_loaded_fit_goes_into_tables(path):
    fit = fitted("by")
    fit.save(path)
    loaded = gf.load(path)
    assert str(summary_col([loaded])) == str(summary_col([fit]))
    assert str(gf.compare(loaded, fit)) == str(gf.compare(fit, fit))
    assert loaded.model.formula == fit.formula


@pytest.mark.parametrize("context", [None, {}, {"hinge": 3}])
def test_functions_must_be_given_again(context, path):
    fitted("expressions").save(path)
    with pytest.raises(gf.GamError, match=r"calls hinge\(\).*context="):
        gf.load(path, context=context)


def test_loading_calls_no_function(path):
    fitted("expressions").save(path)
    calls = []
    gf.load(path, context={"hinge": lambda *arguments, **options: calls.append(arguments)})
    assert not calls


@pytest.mark.parametrize("response", ["y", "I(y > median(y))", "I(y - min(y))"])
def test_the_file_has_no_response_and_no_index(response, path):
    data = rows(121).set_axis([f"patient-{place}" for place in range(121)])
    gf.gam(f"{response} ~ s(a) + knn(b) + hinge(c, 0.5)", data, weights="w", context=CONTEXT).fit().save(path)
    members = members_of(path.read_bytes())
    stored = np.concatenate([np.load(BytesIO(each)).ravel() for name, each in members.items() if name.endswith("npy")])
    assert not np.isin(data[["y", "w"]], stored).any()
    assert not any(repr(value).encode() in members["model.json"] for value in data["y"].tolist())
    assert b"patient" not in path.read_bytes()


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    fitted("intercept").save(path)
    before = path.read_bytes()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space.*model.gam"):
        fitted("by").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_family_of_ones_own_is_not_saved_as_another(path):
    class Mine(gf.families.Poisson):
        pass

    with pytest.raises(gf.GamError, match="cannot be saved.*Mine"):
        gf.gam("count ~ a + b + truth", rows(), family=Mine()).fit().save(path)
    assert not path.exists()


def test_a_smoother_of_ones_own_pickles_but_is_not_saved(path):
    fit = gf.gam("y ~ iso(c) + a", rows(), context={"iso": IsotonicRegression()}).fit()
    with pytest.raises(gf.GamError, match=r"cannot be saved: iso\(c\).*Pickle"):
        fit.save(path)
    assert pickle.loads(pickle.dumps(fit)).predict(rows()).equals(fit.predict(rows()))
