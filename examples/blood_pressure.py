"""Blood pressure in the NHEFS study: a spline, a kernel, a line and an interaction in one model."""

import gamformula as gf

data = gf.datasets.blood_pressure()
fit = gf.gam("sbp ~ s(age, df=4) + k(weight) + lin(cholesterol) + s(age, weight)", data).fit()
print(fit.summary())
print(fit.contrast("age", 30, 50))

fit.plot().savefig("blood_pressure.png", dpi=110)
print("The plot is in blood_pressure.png.")
