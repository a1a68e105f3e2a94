"""From two models to tables in Word and LaTeX, a figure and an HTML report. Word needs the `word` extra."""

from pathlib import Path

import gamformula as gf

data = gf.datasets.blood_pressure().dropna()
base = gf.gam("death ~ sex + s(age) + s(weight)", data, family="binomial").fit()
full = base.update(". ~ . + s(sbp) + s(cigarettes)")

table = gf.compare(base, full, names=["Base", "With risk factors"])
print(table, gf.anova(base, full), full.contrast("sbp", 120, 160), sep="\n")

table.to_docx("models.docx")
Path("models.tex").write_text(table.as_latex(), encoding="utf-8")
full.plot(scale="response").savefig("risk.pdf")
full.report("report.html")
