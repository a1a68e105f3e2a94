import io
import signal
import sys

import pytest
from simulate import additive

import gamformula as gf
from gamformula import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.filterwarnings("ignore:IProgress not found")
@pytest.mark.parametrize(
    ("stream", "patience", "shown"), [(Terminal, 0, True), (io.StringIO, 0, False), (Terminal, 60, False)]
)
def test_only_a_long_fit_on_a_terminal_shows_a_bar(stream, patience, shown, monkeypatch):
    monkeypatch.setattr(progress, "_PATIENCE", patience)
    monkeypatch.setattr(sys, "stderr", stream())
    gf.gam("y ~ s(a) + k(b)", additive(100)).fit()
    assert ("Fitting" in sys.stderr.getvalue()) == shown


def test_an_interrupt_ends_the_fit_and_leaves_the_model_usable(monkeypatch):
    model = gf.gam("y ~ s(a)", additive(60_000))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(progress._Progress, "advance", lambda _: signal.default_int_handler(signal.SIGINT, None))
        model.fit()
    assert model.fit().converged
