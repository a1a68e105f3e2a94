import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask_parity import SMOOTHS, check_parity, responses, split
from simulate import HEADLINE

import gamformula as gf
from gamformula.rows import source as rows

pytestmark = pytest.mark.usefixtures("synchronous")
DATA = responses(900)


@pytest.mark.parametrize("formula", SMOOTHS[:3])
def test_another_family_with_each_kind_of_block(formula):
    check_parity(formula.replace("y ~", "count ~"), DATA, family="poisson")


@pytest.mark.parametrize("fit", [{"method": "GCV"}, {"method": "ML"}, {"select": True}, {"cov_type": "HC1"}])
def test_options_of_fit(fit):
    check_parity("y ~ s(a) + s(b) + c", DATA, fit=fit)


def test_a_local_surface():
    check_parity("y ~ lo(a, b)", DATA.iloc[::4])


def test_a_basis_grows_from_the_recomputed_predictor():
    data = DATA.assign(y=np.sin(60 * DATA["a"]) + 0.2 * DATA["noise"])
    found, _ = check_parity("y ~ s(a)", data)
    assert len(found.coefficients) > len(gf.gam("y ~ s(a)", DATA).fit().coefficients)


def test_reports_need_no_rows():
    found, expected = check_parity(HEADLINE, DATA)
    assert found.summary().as_text() == expected.summary().as_text()
    pd.testing.assert_frame_equal(found.effect("k(b)"), expected.effect("k(b)"), atol=1e-6)
    assert len(found.plot().axes) == len(expected.plot().axes)
    with pytest.raises(gf.GamError, match="Dask"):
        _ = found.resid


def test_a_pickle_leaves_out_the_partitions():
    data = responses(20_000)
    fit = gf.gam("y ~ c + site", dd.from_pandas(data, 3)).fit()
    stored = pickle.dumps(fit)
    assert len(stored) < 8 * len(data)
    pd.testing.assert_series_equal(pickle.loads(stored).predict(DATA), fit.predict(DATA))
    with pytest.raises(gf.GamError, match="does not keep its Dask frame"):
        pickle.loads(stored).model.fit()


def test_small_partitions_of_a_large_frame_are_compiled_and_start_no_threads(monkeypatch):
    data = responses(rows.COMPILE_FROM + 10)
    source = gf.gam("y ~ c", split(data, 10))._data.rows
    monkeypatch.delattr(rows, "pool")
    assert source.total(lambda chunk: [chunk.n_rows * chunk._compiled]) == [len(data)]


def test_a_frame_that_changes_is_refused():
    lengths = iter(range(900, 0, -1))
    frame = split(DATA).map_partitions(lambda part: part.head(next(lengths)), meta=DATA.iloc[:0])
    with pytest.raises(gf.DataError, match="must not change"):
        gf.gam("y ~ c", frame).fit()


@pytest.mark.parametrize("on_dask", [False, True])
@pytest.mark.parametrize("type", ["response", "link", "terms"])
def test_predict_is_lazy(on_dask, type):
    fit = gf.gam("count ~ s(a) + site", split(DATA, 300) if on_dask else DATA, family="quasipoisson", offset="c").fit()
    new, seen = DATA.assign(a=DATA["a"].mask(DATA["b"] < 0.1)), []
    frame = split(new, 0, 200, 200).map_partitions(lambda part: seen.append(1) or part, meta=new.iloc[:0])
    lazy = fit.predict(frame, type)
    assert isinstance(lazy, dd.DataFrame if type == "terms" else dd.Series) and not seen
    pd.testing.assert_frame_equal(pd.DataFrame(lazy.compute()), pd.DataFrame(fit.predict(new, type)))


def test_intervals_are_lazy():
    fit = gf.gam("y ~ s(a) + site", DATA).fit()
    lazy, eager = (fit.get_prediction(each, exclude="site", weights="w") for each in (split(DATA, 0, 400), DATA))
    pd.testing.assert_frame_equal(lazy.summary_frame(0.1).compute(), eager.summary_frame(0.1))
    np.testing.assert_allclose(lazy.predicted_mean.compute(), eager.predicted_mean)
    np.testing.assert_allclose(lazy.se_mean.compute(), eager.se_mean)
    np.testing.assert_allclose(lazy.conf_int(obs=True).compute(), eager.conf_int(obs=True))


def test_mistakes_in_prediction_are_raised_at_once():
    fit, frame = gf.gam("y ~ s(a) + c", DATA).fit(), split(DATA, 400)
    with pytest.raises(gf.DataError, match="'c'"):
        fit.predict(frame[["a"]])
    with pytest.raises(gf.DataError, match="name of a column"):
        fit.predict(frame, offset=np.zeros(len(DATA)))
    with pytest.raises(gf.DataError, match=r"\.compute\(\)"):
        fit.prediction_matrix(frame)
