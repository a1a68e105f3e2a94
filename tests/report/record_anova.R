# Regenerates anova.csv: run `Rscript record_anova.R` in this folder.
data <- na.omit(read.csv("../../gamformula/datasets/blood_pressure.csv"))[1:400, ]
lines <- c("age", "age + weight + sex", "age * sex + weight + exercise")
smooths <- c("age", "s(age)", "s(age) + s(weight) + sex")

record <- function(fitter, dialect, response, terms, family, test, method = NA) {
  formulas <- paste(response, "~", terms)
  options <- if (is.na(method)) list() else list(method = method)
  fits <- lapply(formulas, function(formula) {
    do.call(fitter, c(list(as.formula(formula), family = eval(parse(text = family)), data = data), options))
  })
  table <- do.call(anova, c(fits, test = test))
  data.frame(
    case = paste(dialect, family, method, test, terms[1]), dialect, family, method, test, formula = formulas,
    resid_df = table[[1]], resid_deviance = table[[2]], df = table[[3]], deviance = table[[4]],
    pvalue = table[[ncol(table)]]
  )
}

cases <- rbind(
  record(glm, "glm", "sbp", lines, "gaussian()", "F"),
  record(glm, "glm", "sbp", rev(lines), "gaussian()", "F"),
  record(glm, "glm", "sbp", lines, "gaussian()", "Chisq"),
  record(glm, "glm", "sbp", lines, "Gamma(link=log)", "F"),
  record(glm, "glm", "cigarettes", lines, "quasipoisson()", "F"),
  record(glm, "glm", "death", lines, "binomial()", "Chisq")
)
library(gam)
cases <- rbind(
  cases,
  record(gam, "gam", "sbp", smooths, "gaussian()", "F"),
  record(gam, "gam", "death", smooths, "binomial()", "Chisq")
)
unloadNamespace("gam")
library(mgcv)
cases <- rbind(
  cases,
  record(gam, "mgcv", "sbp", smooths, "gaussian()", "F", "REML"),
  record(gam, "mgcv", "sbp", smooths, "gaussian()", "F", "GCV.Cp"),
  record(gam, "mgcv", "sbp", smooths, "Gamma(link=log)", "F", "REML"),
  record(gam, "mgcv", "death", smooths[-2], "binomial()", "Chisq", "REML"),
  record(gam, "mgcv", "sbp", smooths[-3], "nb()", "Chisq", "REML")
)
write.csv(cases, "anova.csv", row.names = FALSE)
