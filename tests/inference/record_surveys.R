# Regenerates surveys.jsonl: run `Rscript record_surveys.R` in this folder. The designs are made up from the columns.
suppressMessages(library(survey))
data <- read.csv("../../gamformula/datasets/blood_pressure.csv")

record <- function(formula, family = "gaussian", weights = "cigarettes + 5", strata = NULL, psu = NULL, fpc = NULL,
                   subset = NULL) {
  values <- function(text) if (!is.null(text)) eval(str2lang(text), data)
  design <- svydesign(
    if (is.null(psu)) ~1 else values(psu),
    strata = values(strata), weights = values(weights), fpc = values(fpc), data = data, nest = TRUE
  )
  if (!is.null(subset)) design <- eval(bquote(subset(design, .(str2lang(subset)))))
  fit <- suppressWarnings(do.call(svyglm, list(
    as.formula(formula), design, family = eval(str2lang(family)), control = list(epsilon = 1e-14, maxit = 100)
  )))
  tests <- lapply(labels(terms(fit)), function(term) regTermTest(fit, term))
  list(
    formula = formula, family = family, subset = subset,
    design = list(weights = weights, strata = strata, psu = psu, fpc = fpc),
    params = I(unname(coef(fit))), bse = I(unname(SE(fit))), pvalues = I(unname(coef(summary(fit))[, 4])),
    lower = I(unname(confint(fit)[, 1])),
    statistic = I(sapply(tests, function(test) c(test$Ftest))), pvalue = I(sapply(tests, function(test) c(test$p)))
  )
}

cases <- list(
  record("sbp ~ age + cholesterol + exercise", strata = "sex", fpc = 'ifelse(sex == "male", 1000, 5000)'),
  record("sbp ~ weight + exercise + weight:exercise", psu = "age", fpc = "0 * age + 80"),
  record("sbp ~ age + sex", "Gamma(link=log)", strata = "exercise", psu = "age %/% 4", subset = "age > 45"),
  record("dbp ~ weight", "inverse.gaussian(link=log)", strata = "age %/% 10", psu = "age", fpc = "(age %/% 10) / 8"),
  record("cigarettes ~ exercise + offset(log(age))", "poisson", "weight", "sex", "age", subset = 'sex == "male"'),
  record("cbind(smoking_years, age) ~ weight + sex", "quasibinomial", psu = "age"),
  record("death ~ age + exercise", "binomial", strata = "age %/% 3", psu = "sex", subset = "weight > 85"),
  record("death ~ sbp + sex", "binomial(link=probit)", "1000 / weight"),
  record("quit_smoking ~ exercise", "quasibinomial(link=cloglog)", "cigarettes - 1", "sex", "age %/% 2")
)
writeLines(sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = I(10), null = "null"), "surveys.jsonl")
