# Fits each case in a folder that record.py has filled, and writes what R gives beside it.
folder <- commandArgs(TRUE)[1]
tool <- commandArgs(TRUE)[2]
suppressMessages(library(if (tool == "gam") "gam" else "mgcv", character.only = TRUE))
library(splines)

read_rows <- function(path, case, like = NULL) {
  rows <- read.csv(path, stringsAsFactors = TRUE, check.names = FALSE, na.strings = "")
  for (name in names(rows)) {
    if (is.factor(like[[name]])) {
      rows[[name]] <- factor(rows[[name]], levels(like[[name]]), ordered = is.ordered(like[[name]]))
    } else if (name %in% c(case$factors, case$ordered)) {
      rows[[name]] <- factor(rows[[name]], ordered = name %in% case$ordered)
    }
  }
  rows
}

fit_case <- function(case, rows) {
  arguments <- list(as.formula(case$formula), family = eval(parse(text = case$family)), data = rows)
  if (!is.null(case$weights)) arguments$weights <- as.name(case$weights)
  switch(tool,
    glm = do.call(glm, c(arguments, list(control = list(epsilon = 1e-14, maxit = 100)))),
    gam = do.call(gam, c(arguments, list(na.action = na.omit, control = gam.control(1e-10, 1e-10, 100, 200)))),
    mgcv = do.call(gam, c(arguments, case$options, list(knots = eval(parse(text = case$knots)))))
  )
}

numbers <- function(fit, new_rows) {
  common <- list(
    nobs = length(fit$y), link_sd = sd(family(fit)$linkfun(fitted(fit))), deviance = deviance(fit),
    null_deviance = fit$null.deviance, df_resid = df.residual(fit), aic = AIC(fit)
  )
  if (tool == "gam") {
    tests <- na.omit(as.data.frame(summary(fit)$anova))
    return(c(common, list(link = c(predict(fit, new_rows)), nonlinear_statistic = tests[[2]])))
  }
  predicted <- predict(fit, new_rows, se.fit = TRUE)
  report <- summary(fit)
  table <- if (tool == "glm") coef(report) else report$p.table
  c(common, list(
    link = c(predicted$fit), link_se = c(predicted$se.fit), params = table[, 1], bse = table[, 2],
    scale = report$dispersion, edf = report$s.table[, 1], ref_df = report$s.table[, 2],
    statistic = report$s.table[, 3], pvalue = report$s.table[, 4], sp = fit$sp
  ))
}

for (path in Sys.glob(file.path(folder, paste0(tool, "-*.json")))) {
  case <- jsonlite::read_json(path, simplifyVector = TRUE)
  rows <- read_rows(sub("json$", "csv", path), case)
  new_rows <- read_rows(sub("json$", "new", path), case, rows)
  result <- try(numbers(suppressWarnings(fit_case(case, rows)), new_rows))
  if (is.list(result)) jsonlite::write_json(lapply(Filter(length, result), unname), sub("json$", "out", path), digits = I(12), na = "null")
}
