"""A new smoother: `wave(x, period=12)`, a Fourier series whose smoothness REML chooses."""

import numpy as np

import gamformula as gf
from gamformula.smoothers import Band, Option, Penalised, Plan, Signature, Smoother

HARMONICS = np.arange(1, 9)


class Fourier:
    size = 1 + 2 * len(HARMONICS)

    def __init__(self, key, period):
        self.key, self.period = key, period

    def evaluate(self, columns, n_rows, compiled=False):
        angles = 2 * np.pi / self.period * np.outer(HARMONICS, columns[self.key])
        return Band.full(np.vstack([np.ones(n_rows), np.sin(angles), np.cos(angles)]))


def plan(request):
    basis, penalty = Fourier(request.keys[0], request.option("period", 1)), [0, *HARMONICS**4, *HARMONICS**4]
    return Plan("Fourier", basis, lambda gram, means: [Penalised.centred(penalty, means)], np.eye(basis.size)[0])


wave = Smoother(Signature((1, 1), {"period": Option("a positive number", lambda period: period > 0)}), plan)
print(gf.gam("sbp ~ age + wave(age, period=10)", gf.datasets.blood_pressure(), context={"wave": wave}).fit().summary())
