"""A model saved by a release opens, whole, in every later one."""

import json
from io import BytesIO

import numpy as np
import pytest
from storage.released import DEPENDENT, UNEVEN, VERSION_1, VERSION_2, digest, numbers_of, recorded
from storage.saved_models import CONTEXT, FAMILIES

import gamformula as gf
from gamformula.families import resolve_family
from gamformula.storage import version1
from gamformula.storage.archive import unpack
from gamformula.storage.document import BASIS, NODE
from gamformula.storage.matrices import COVARIANCE, TAIL

FILES = sorted(VERSION_1.glob("*.gam"))


def test_the_version_1_files_are_those_that_commit_1b3fed6_gave():
    assert digest(VERSION_1) == "1eda6b72f3688920d9dd7a36d1a4324d315d5b07a511f7afdaeedffb49349112"


def test_the_version_2_files_are_those_that_commit_a7da54d_gave():
    assert digest(VERSION_2) == "0cf918d11705aa67e8a09ec0002bbc5b5ffaf3a1d17f73ff317cf13a5b6461b2"


def test_the_files_of_dependent_data_are_as_first_written():
    assert digest(DEPENDENT) == "68e7c202a6117099908f054ab3134e0bb246b18d3a8c30de1d44f7345fc4fbb1"


def test_the_files_of_uneven_data_are_as_first_written():
    assert digest(UNEVEN) == "9f4330e58e80898ff4d7fbc1d1c673a129255821b5a559590a7ff250d9d28e06"


@pytest.mark.parametrize(
    "path",
    FILES + sorted([*VERSION_2.glob("*.gam"), *DEPENDENT.glob("*.gam"), *UNEVEN.glob("*.gam")]),
    ids=lambda path: "/".join(path.parts[-2:]),
)
def test_a_released_file_gives_its_recorded_numbers(path):
    fit = gf.load(path, context=CONTEXT)
    found, expected = numbers_of(fit), recorded(path)
    assert found.keys() == expected.keys()
    # A separated fit's finite variances are differences of vast ones, so they depend on the order of the additions.
    rounding = 1e-12 + 10 * np.finfo(float).eps * fit.covariance.to_numpy().max() * path.stem.startswith("separated")
    for name, values in expected.items():
        np.testing.assert_allclose(found[name].ravel(), np.ravel(values), rtol=1e-9, atol=rounding, err_msg=name)
    assert fit.formula.split()[0] in str(fit.summary())


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_version_1_file_saved_again_loses_nothing(path, tmp_path):
    old = gf.load(path, context=CONTEXT)
    old.save(tmp_path / "new.gam")
    new = gf.load(tmp_path / "new.gam", context=CONTEXT)
    assert str(new.summary()) == str(old.summary())
    np.testing.assert_equal(numbers_of(new), numbers_of(old))


@pytest.mark.parametrize(
    ("name", "smoothing"),
    [("splines", ["", ""]), ("select", ["chosen"] * 2), ("local", ["bw", "span"]), ("tensors", ["sp"] * 3)],
)
def test_a_version_1_file_shows_only_the_smoothness_that_can_be_given_back(name, smoothing):
    terms = gf.load(VERSION_1 / f"{name}.gam")._fitted.smooths
    assert [term.smoothness.partition("=")[0] for term in terms] == smoothing
    assert [term.is_local for term in terms] == [name == "local"] * len(terms)


def test_the_files_have_every_kind_of_record_and_every_family():
    documents = [version1.upgrade(*unpack(BytesIO(path.read_bytes()))[1:])[0] for path in FILES]
    text = json.dumps(documents + [unpack(BytesIO(path.read_bytes()))[1] for path in DEPENDENT.glob("*.gam")])
    kinds = BASIS.kinds | NODE.kinds | COVARIANCE.kinds | TAIL.kinds
    assert [kind for kind in kinds if f'"kind": "{kind}"' not in text] == []
    saved = {gf.load(path).family.name for path in VERSION_1.glob("family_*.gam")}
    assert saved == {resolve_family(name).name for name in FAMILIES}
