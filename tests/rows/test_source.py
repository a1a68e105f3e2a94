"""Passes over the rows: the compiled products against the dense ones."""

import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulate import HEADLINE, additive
from threadpoolctl import threadpool_info, threadpool_limits

import gamformula as gf
from gamformula.bases import Constant, Indicator, Nearest, Products, Spline, Tensor, Wide
from gamformula.rows import Rows
from gamformula.rows import source as rows


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("compile_from", [0, 10**9])
def test_products_are_those_of_the_dense_matrix(compile_from, wide, monkeypatch):
    monkeypatch.setattr(rows, "COMPILE_FROM", compile_from)
    rng, n = np.random.default_rng(0), 9000
    columns = {"x": rng.normal(size=n), "z": rng.uniform(size=n), "g": rng.integers(-1, 7, n, dtype=np.int32)}
    cubic, quadratic = Spline.between("x", np.array([-2, -1, 0.5, 2.0])), Spline("z", np.arange(-2, 7) / 4, 2, True)
    slopes = Tensor((Indicator("g", 7), Products.unchanged("x")))
    nearest = Nearest(("z",), np.zeros(1), np.ones(1), np.array([[0.1], [0.3], [0.9]]))
    bases = [
        Constant(),
        cubic,
        Tensor((quadratic, cubic)),
        Products.unchanged("z"),
        nearest,
        Wide(slopes) if wide else slopes,
    ]
    dense = np.hstack([basis.evaluate(columns, n).dense(basis.size) for basis in bases])
    source, vector = Rows(bases, columns, n), rng.normal(size=dense.shape[1])
    gram, sums = source.total(lambda c: [c.matrix().gram(c.columns["x"]), c.matrix().sums(c.columns["z"])])
    assert np.asarray(gram) == pytest.approx(dense.T @ (dense * columns["x"][:, None]))
    assert sums == pytest.approx(dense.T @ columns["z"])
    assert source.collect(lambda c: c.matrix().times(vector)) == pytest.approx(dense @ vector)
    assert source.collect(lambda c: c.matrix().quadratic(gram)) == pytest.approx(((dense @ gram) * dense).sum(axis=1))


@given(seed=st.integers(0, 1000), n=st.sampled_from([1, 7, 60, 3000]))
def test_the_kernels_agree_with_the_dense_matrix_on_any_bases(seed, n):
    rng = np.random.default_rng(seed)
    columns = {"x": rng.normal(size=n), "z": rng.normal(size=(n, 3)), "g": rng.integers(-1, 3, n, dtype=np.int32)}

    def margin():
        degree = rng.choice([1, 3, 3, 3, 5])
        spline = Spline("x", np.sort(rng.normal(size=2 * degree + rng.integers(2, 6))), degree)
        return [spline, spline, Indicator("g", 3), Products(("z",), (np.zeros(3),), (np.ones(3),))][rng.integers(4)]

    bases = [Tensor.of(*(margin() for _ in range(rng.integers(1, 4)))) for _ in range(rng.integers(1, 4))]
    dense = np.hstack([basis.evaluate(columns, n).dense(basis.size) for basis in bases])
    matrix, weights = rows.Chunk(bases, columns, n, compiled=True).matrix(), rng.normal(size=n)
    gram, vector = dense.T @ (dense * weights[:, None]), rng.normal(size=dense.shape[1])
    for found, expected in [
        (matrix.gram(weights), gram),
        (matrix.sums(weights), weights @ dense),
        (matrix.times(vector), dense @ vector),
        (matrix.quadratic(gram), ((dense @ gram) * dense).sum(axis=1)),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-10 * np.abs(expected).max())


def test_a_pass_may_make_a_pass_of_its_own():
    source = Rows([], {"x": np.ones(400_000)}, 400_000)
    inner = Rows([], {}, 100_000)
    assert source.total(lambda chunk: [chunk.n_rows * inner.total(lambda each: [each.n_rows])[0]]) == [4e10]


def test_a_large_surface_leaves_blas_as_it_found_it():
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        gf.gam("y ~ lo(a, b)", additive(450)).fit()
        assert threadpool_info() == before


def test_a_fit_is_the_same_whichever_kernels_ran(monkeypatch):
    data, formula = additive(9000), HEADLINE.replace("y", "count") + " + g"
    plain = gf.gam(formula, data, family="poisson").fit().get_prediction().summary_frame()
    monkeypatch.setattr(rows, "COMPILE_FROM", 0)
    compiled = gf.gam(formula, data, family="poisson").fit().get_prediction().summary_frame()
    assert compiled.to_numpy() == pytest.approx(plain.to_numpy(), rel=1e-7)


def test_a_large_fit_needs_no_jit(tmp_path):
    data, formula = additive(rows.COMPILE_FROM).round(3), "y ~ s(a) + te(b, c) + g"
    data.to_pickle(tmp_path / "data")
    script = (
        "import numpy as np, pandas as pd, gamformula as gf\n"
        f"fit = gf.gam({formula!r}, pd.read_pickle('data')).fit()\n"
        "np.save('found', fit.get_prediction().summary_frame())"
    )
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True
    )
    expected = gf.gam(formula, data).fit().get_prediction().summary_frame()
    np.testing.assert_allclose(np.load(tmp_path / "found.npy"), expected, atol=1e-7)


def test_all_compiled_code_is_in_files_that_numbas_cache_watches():
    sources = {path.name: path.read_text(encoding="utf-8") for path in Path(gf.__file__).parent.rglob("*.py")}
    markers = ("njit", "numba.extending", "llvmlite")
    compiled = sorted(name for name, text in sources.items() if any(marker in text for marker in markers))
    assert compiled == ["kernels.py", "sparse_kernels.py"]
    assert not any("from gamformula.linalg" in sources[name] for name in compiled)  # each stands alone


def test_a_small_fit_and_its_summary_load_nothing_heavy():
    script = (
        "import sys, gamformula as gf\n"
        "str(gf.gam('sbp ~ s(age, df=4) + k(weight) + s(age, weight)', gf.datasets.blood_pressure()).fit().summary())\n"
        "print([name for name in ('numba', 'matplotlib', 'scipy.stats', 'statsmodels.api') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_no_matrix_of_rows_by_coefficients_exists():
    data, formula = additive(1_000_000), "y ~ s(a) + s(b) + s(c) + s(d)"
    gf.gam(formula, data.head(60_000)).fit()  # compile first
    tracemalloc.start()
    fit = gf.gam(formula, data).fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(fit.coefficients) > 100
    assert peak < 20 * data["y"].nbytes
