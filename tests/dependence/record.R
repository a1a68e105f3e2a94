# Writes recorded.jsonl from cases.jsonl. Run `python record.py`, which supplies the data.
suppressMessages({library(lmerTest); library(nlme); library(jsonlite)})
folder <- commandArgs(TRUE)[1]

mixed <- function(case, d) {
  fit <- if (case$family == "gaussian") {
    lmer(as.formula(case$formula), d, REML = case$method == "REML", control = lme4::lmerControl(optimizer = "bobyqa"))
  } else if (case$family == "nb") {
    lme4::glmer.nb(as.formula(case$formula), d, control = lme4::glmerControl(optimizer = "bobyqa", tolPwrss = 1e-11))
  } else {
    lme4::glmer(as.formula(case$formula), d, case$family, lme4::glmerControl(optimizer = "bobyqa", tolPwrss = 1e-11))
  }
  parts <- as.data.frame(lme4::VarCorr(fit))
  table <- coef(summary(fit))
  list(
    coef = table[, 1], se = sqrt(diag(as.matrix(suppressWarnings(vcov(fit, use.hessian = FALSE))))),
    df = if (case$family == "gaussian") table[, "df"], eta = head(predict(fit), 20),
    sd = sort(parts$sdcor[is.na(parts$var2)]), correlations = sort(parts$sdcor[!is.na(parts$var2)])
  )
}

correlated <- function(case, d) {
  structure <- eval(parse(text = case$correlation))
  control <- list(tolerance = 1e-9, msTol = 1e-10, opt = "nlminb")
  fit <- if (is.null(case$random)) {
    gls(as.formula(case$fixed), d, structure, method = case$method, control = control)
  } else {
    lme(as.formula(case$fixed), d, as.formula(case$random), structure, method = case$method, control = control)
  }
  limits <- intervals(fit)
  table <- summary(fit)$tTable
  # Under ML, nlme scales its standard errors up by the ratio of the rows to their residual df.
  shrink <- if (case$method == "ML") sqrt(1 - nrow(table) / nrow(d)) else 1
  list(
    coef = table[, 1], se = table[, 2] * shrink, sigma = fit$sigma, sigma_limits = limits$sigma[c(1, 3)],
    phi = limits$corStruct[, 2], phi_limits = limits$corStruct[1, c(1, 3)],
    sd_limits = if (!is.null(case$random)) unlist(limits$reStruct[[1]][1, ]), loglik = c(logLik(fit))
  )
}

lines <- sapply(readLines(file.path(folder, "cases.jsonl")), function(line) {
  case <- fromJSON(line)
  d <- read.csv(file.path(folder, paste0(basename(case$data), ".csv")), stringsAsFactors = TRUE)
  found <- if (is.null(case$correlation)) mixed(case, d) else correlated(case, d)
  toJSON(c(lapply(case, unbox), lapply(Filter(length, found), unname)), digits = I(8))
})
writeLines(lines, "recorded.jsonl")
