import re

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib import dates
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import gamformula as gf
from gamformula.report.plots import plot_terms

LEVELS = ["$5 and $6", "$^^$", "_x"]


@pytest.fixture(autouse=True)
def headless():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((500, 3)), columns=["x", "z", "w"])
    frame = frame.assign(g=rng.choice(LEVELS, 500), h=rng.choice(["p", "q"], 500), id=rng.choice([*"abcdefghij"], 500))
    shifts = frame.id.map(dict(zip("abcdefghij", rng.normal(size=10) / 2, strict=True)))
    return frame.assign(y=np.sin(6 * frame.x) + frame.z + (frame.g == "_x") + shifts + rng.normal(size=500) / 3)


@pytest.fixture(scope="module")
def headline():
    formula = "sbp ~ s(age, df=4) + k(weight) + lin(cholesterol) + s(age, weight)"
    return gf.gam(formula, gf.datasets.blood_pressure()).fit()


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def curve(ax, place=0):
    return drawn(ax, "estimate")[place].get_xydata().T


def band(ax, place=0):
    corners = pd.DataFrame(drawn(ax, "band")[place].get_paths()[0].vertices)
    return corners.groupby(0)[1].agg(["min", "max"]).to_numpy()


def marks(ax):
    return np.array([segment[0, 0] for segment in drawn(ax, "rug")[0].get_segments()])


def filled(ax):
    """The ends of the colour bands that cover any area, with their outlines."""
    (surface,) = drawn(ax, "surface")
    bands = zip(surface.levels, surface.levels[1:], surface.get_paths(), strict=False)
    return [(low, high, path) for low, high, path in bands if len(path.vertices)]


def band_at(ax, point):
    # Holes run the other way round, so a point is inside when an odd number of rings hold it.
    for low, high, path in filled(ax):
        if sum(type(path)(ring).contains_point(point) for ring in path.to_polygons()) % 2:
            return low, high
    return None


def tick_labels(ax):
    ax.figure.draw_without_rendering()
    return [label.get_text() for label in ax.get_xticklabels()]


@pytest.mark.parametrize("options", [{}, {"alpha": 0.2}, {"simultaneous": True}])
def test_curves_and_bands_are_the_effects(headline, options):
    labels = ["s(age, df=4)", "k(weight)", "lin(cholesterol)"]
    for ax, label in zip(headline.plot(labels, **options).axes, labels, strict=True):
        x, y = curve(ax)
        effect = headline.effect(label, x, **options)
        assert_allclose(y, effect.estimate, atol=1e-9)
        assert_allclose(band(ax), effect[["lower", "upper"]], atol=1e-9)


def test_panels_are_labelled_and_share_a_scale(headline):
    axes = headline.plot().axes
    assert [ax.get_xlabel() for ax in axes] == ["age", "weight", "cholesterol", "age"]
    assert axes[0].get_title().split() == ["s(age,", "df=4),", "edf", f"{headline.smooth_table().edf.iloc[0]:.2f}"]
    low, high = axes[0].get_ylim()
    assert all(ax.get_ylim() == (low, high) for ax in axes[:3])
    # The kernel's band may run off the panel at the last few, isolated weights.
    assert all(low < band(ax).min() < band(ax).max() < high for ax in (axes[0], axes[2]))
    assert len({ax.get_ylim() for ax in headline.plot(sharey=False).axes[:3]}) == 3


def test_rug_and_partial_residuals_are_the_rows(data):
    fit = gf.gam("y ~ s(x) + z", data).fit()
    ax = fit.plot("x", residuals=True).axes[0]
    assert_allclose(marks(ax), np.sort(data.x))
    expected = np.column_stack([data.x, fit.predict(type="terms")["s(x)"] + fit.resid])
    assert_allclose(drawn(ax, "residuals")[0].get_offsets(), expected, atol=1e-9)
    assert not drawn(fit.plot("x", rug=False).axes[0], "rug")


def test_the_response_scale_has_the_intercept_and_the_group_means(data):
    fit = gf.gam("I(y > 1) ~ h + s(x, by=h)", data, family="binomial").fit()
    ax = fit.plot("s(x, by=h)", scale="response").axes[0]
    for place, level in enumerate("pq"):
        x, y = curve(ax, place)
        expected = fit.get_prediction({"x": x, "h": [level] * len(x)}).summary_frame()
        assert_allclose(y, expected["mean"])
        assert_allclose(band(ax, place), expected[["mean_ci_lower", "mean_ci_upper"]])


def test_the_response_scale_holds_other_terms_at_their_means(data):
    fit = gf.gam("I(y > 1) ~ s(x) + z + g", data, family="binomial").fit()
    x, y = curve(fit.plot("x", scale="response").axes[0])
    assert_allclose(special.logit(y), fit.effect("x", x).estimate + fit.predict(type="link").mean(), atol=1e-8)


def test_factors_are_points_with_intervals(data):
    fit = gf.gam("y ~ g * h + x:h", data).fit()
    main, crossed, slopes = fit.plot(["g", "g:h", "x:h"]).axes
    effect = fit.effect("g")
    assert tick_labels(main) == effect.g.tolist()
    assert_allclose(curve(main)[1], effect.estimate)
    assert_allclose(np.array(drawn(main, "band")[0].get_segments())[:, :, 1], effect[["lower", "upper"]])
    assert_allclose(curve(crossed, 1)[1], fit.effect("g:h").query("h == 'q'").estimate)
    x, y = curve(slopes, 1)
    assert_allclose(y, fit.effect("x:h", {"x": x, "h": ["q"] * len(x)}).estimate)


@pytest.mark.parametrize("term", ["poly(x, 3)", "ns(x, 4)", "s(x, by=w)"])
def test_terms_are_drawn_along_their_variable(data, term):
    fit = gf.gam(f"y ~ {term}", data).fit()
    ax = fit.plot().axes[0]
    x, y = curve(ax)
    assert (ax.get_xlabel(), x[0], x[-1]) == ("x", data.x.min(), data.x.max())
    assert_allclose(y, fit.predict({"x": x, "w": np.ones(len(x))}, type="terms")[term], atol=1e-9)
    assert ("per unit of w" in ax.get_ylabel()) == ("by" in term)


@pytest.mark.parametrize(
    ("term", "curves", "bands"),
    [("k(x, by=g)", 3, 3), ("te(x, g, bs=c('cr', 're'))", 3, 3), ("s(x, id, bs='fs', k=5)", 10, 0)],
)
def test_levels_are_overlaid(data, term, curves, bands):
    fit = gf.gam(f"y ~ {term}", data).fit()
    (ax,) = fit.plot().axes
    assert (len(drawn(ax, "estimate")), len(drawn(ax, "band"))) == (curves, bands)
    x, y = curve(ax, 2)
    level = ax.get_legend().get_texts()[2].get_text().partition(" (edf")[0]
    at = {"x": x, "g": [level] * len(x), "id": [level] * len(x)}
    assert_allclose(y, fit.predict(at, type="terms").iloc[:, 0], atol=1e-9)


def test_users_text_is_shown_as_it_is(data):
    renamed = data.rename(columns={"x": "$x^^$", "y": "$y^^$"})
    figure = gf.gam("`$y^^$` ~ g + s(`$x^^$`, by=g) + te(`$x^^$`, z)", renamed).fit().plot()
    assert sorted(tick_labels(figure.axes[0])) == LEVELS  # drawing would fail on any of these as mathtext
    assert sorted(text.get_text().partition(" (edf")[0] for text in figure.axes[1].get_legend().get_texts()) == LEVELS


def test_random_effects_are_a_qq_plot(data):
    fit = gf.gam("y ~ s(x) + s(id, bs='re')", data).fit()
    x, y = curve(fit.plot("id").axes[0])
    assert_allclose(y, np.sort(fit.effect("id").estimate))
    assert_allclose(special.ndtr(x), (np.arange(10) + 0.625) / 10.25)


def test_a_surface_is_centred_on_zero_and_blank_away_from_the_data(data):
    triangle = data[data.x + data.z < 1]
    fit = gf.gam("y ~ s(x, z)", triangle).fit()
    ax = fit.plot().axes[0]
    levels = drawn(ax, "surface")[0].levels
    assert_allclose(levels, -levels[::-1])
    for x, z in (0.25, 0.6), (0.75, 0.1):
        low, high = band_at(ax, (x, z))
        assert low - 0.01 < fit.effect("s(x, z)", {"x": [x], "z": [z]}).estimate.item() < high + 0.01
    assert band_at(ax, (0.8, 0.8)) is None
    assert_allclose(drawn(ax, "rug")[0].get_offsets(), triangle[["x", "z"]])


def test_a_vanished_surface_is_one_neutral_colour(data):
    fit = gf.gam("y ~ s(x) + s(z) + ti(x, z, bs='cs', sp=c(1e6, 1e6))", data).fit()
    ((low, high, _),) = filled(fit.plot("ti(x, z)").axes[0])
    assert low == -high


def test_three_variables_are_sliced(data):
    axes = gf.gam("y ~ te(x, z, w, k=3)", data).fit().plot().axes
    assert_allclose([float(ax.get_title().rpartition("w = ")[2]) for ax in axes], [0.25, 0.5, 0.75], atol=0.03)
    assert sum(len(drawn(ax, "rug")[0].get_offsets()) for ax in axes) == len(data)
    assert_array_equal(drawn(axes[0], "surface")[0].levels, drawn(axes[2], "surface")[0].levels)


@pytest.mark.parametrize(("term", "band_height"), [("s(x)", 100), ("k(x)", 3)])
def test_a_gap_beside_an_outlier_does_not_flatten_the_other_panels(data, term, band_height):
    fit = gf.gam(f"y ~ {term} + s(z)", data.assign(x=data.x.where(data.index > 0, 100))).fit()
    gap, other = fit.plot().axes
    assert np.ptp(band(gap)) > band_height and np.ptp(other.get_ylim()) < 6
    assert (curve(gap)[0] < 1).sum() > 50


@pytest.mark.parametrize("rows", [True, False], ids=["fitted", "saved"])
@pytest.mark.parametrize(
    ("formula", "family", "scale"),
    [
        ("I(y + w) ~ s(x) + g + w", "gaussian", "link"),
        ("I(y + w > 1) ~ s(x) + g + w", "binomial", "link"),
        ("I(y + w > 1) ~ s(x) + g + s(w)", "binomial", "link"),
        ("I(y + w > 1) ~ s(x) + g + lo(w, degree=2)", "binomial", "link"),
        ("exp(y + w / 30) ~ s(x) + g + w", "Gamma(log)", "response"),
    ],
)
@pytest.mark.filterwarnings("ignore:w is far from")
def test_an_extreme_row_takes_its_panel_off_the_shared_scale(data, formula, family, scale, rows):
    fitted = gf.gam(formula, data.assign(w=data.w.where(data.index > 0, 200)), family=family).fit()._fitted
    axes = plot_terms(fitted if rows else fitted.without_rows(), scale=scale).axes
    assert ["own scale" in ax.get_ylabel() for ax in axes] == [False, False, True]
    assert axes[0].get_ylim() == axes[1].get_ylim() == plot_terms(fitted, ["x", "g"], scale=scale).axes[0].get_ylim()


def test_a_term_that_is_large_in_many_rows_keeps_the_shared_scale(data):
    first, second = gf.gam("I(y + 100 * w) ~ s(x) + w", data).fit().plot().axes
    assert first.get_ylim() == second.get_ylim()


def test_a_level_off_the_scale_has_its_value_written(data):
    odd = data.assign(g=data.g.where(data.index > 0, "z"), y=data.y.where(data.index > 0, 60))
    fit = gf.gam("y ~ s(x) + g", odd).fit()
    (note,) = fit.plot().axes[1].texts
    assert (note.get_position()[0], note.get_text()) == (3, f"off the scale, at {fit.effect('g').estimate[3]:.3g}")


def test_years_and_dates_have_proper_ticks(data):
    day = pd.Timestamp("2020-01-01", tz="Europe/Paris") + pd.to_timedelta((data.x * 1500).round(), "D")
    dated = data.assign(year=2001 + (data.z * 4).astype(int), day=day)
    years, days = gf.gam("y ~ year + s(day)", dated).fit().plot().axes
    assert all(re.fullmatch(r"20\d\d", label) for label in tick_labels(years))
    assert not years.xaxis.get_offset_text().get_text()
    assert {"2021", "2023"} <= set(tick_labels(days))
    assert curve(days)[0][0] == pytest.approx(dates.date2num(day.min()), abs=1e-6)


def test_a_few_seconds_of_times_are_drawn_without_extrapolating(data):
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(data.x * 10, "s")
    x, _ = curve(gf.gam("y ~ s(time)", data.assign(time=times)).fit().plot().axes[0])
    assert np.ptp(x) * 86_400 == pytest.approx(10 * np.ptp(data.x), abs=1e-4)


def test_many_rows_are_thinned_the_same_way_each_time():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=30_000), 9)
    fit = gf.gam("y ~ x", {"x": x, "y": rng.normal(x)}).fit()
    first, second = (fit.plot(residuals=True).axes[0] for _ in range(2))
    assert len(marks(first)) <= 601 and marks(first).max() == 9
    assert len(drawn(first, "residuals")[0].get_offsets()) == 4000
    assert_array_equal(drawn(first, "residuals")[0].get_offsets(), drawn(second, "residuals")[0].get_offsets())


def test_a_fit_without_rows_is_drawn_without_them(headline):
    saved = headline._fitted.without_rows()
    axes = plot_terms(saved).axes
    x, y = curve(axes[0])
    assert_allclose(y, headline.effect("age", x).estimate, atol=1e-9)
    assert filled(axes[3]) and not any(drawn(ax, "rug") for ax in axes)
    for option in "residuals", "rug":
        with pytest.raises(gf.GamError, match=f"{option}=True needs the rows"):
            plot_terms(saved, **{option: True})


def test_a_term_that_cannot_be_estimated_says_so(data):
    with pytest.warns(gf.GamWarning):
        fit = gf.gam("y ~ x + I(2 * x)", data).fit()
    assert "cannot be estimated" in fit.plot().axes[1].texts[0].get_text()


def test_it_draws_on_given_axes_and_leaves_global_state_alone(headline):
    settings, figure = dict(matplotlib.rcParams), Figure()
    axes = figure.subplots(2, 3)
    assert headline.plot(ax=axes[:, :2]) is figure and headline.plot("weight", ax=axes[0, 2]) is figure
    assert [len(drawn(ax, "estimate")) for ax in axes.flat] == [1, 1, 1, 1, 0, 0]
    headline.plot(pyplot=False)
    assert not plt.get_fignums() and dict(matplotlib.rcParams) == settings
    assert headline.plot("age") is plt.gcf()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"residual": True}, "Did you mean 'residuals'"),
        ({"scale": "log"}, "'link' or 'response'"),
        ({"rug": "no"}, "True or False"),
        ({"alpha": 95}, "between 0 and 0.5"),
        ({"ncols": 0}, "positive whole number"),
        ({"figsize": 8}, "width and a height"),
        ({"ax": "left"}, "matplotlib Axes"),
        ({"ax": Figure().subplots()}, "4 panels"),
        ({"terms": "height"}, "no term 'height'"),
        ({"terms": []}, "no term to plot"),
    ],
)
def test_mistakes_are_explained_before_a_figure_is_made(headline, options, message):
    with pytest.raises(gf.GamError, match=message):
        headline.plot(**options)
    assert not plt.get_fignums()
