# Regenerates language.json: Rscript tests/formula/record_language.R
library(splines)
here <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))

set.seed(1)
from <- round(runif(60, -2, 2), 1)
by <- sample(c(0.1, 0.2, 0.3, 0.05, 0.7, -0.1, -0.3), 60, replace = TRUE)
to <- round(from + by * sample(c(3, 6, 7, 7.5, 9), 60, replace = TRUE), 3)
constants <- c(
  sprintf("seq(%s, %s, by=%s)", from, to, by), sprintf("seq(%s, %s, length=7)", from, to)[1:15],
  "seq(0, 0.6, by=0.2)", "seq(0, 1 - 1e-12, 0.5)", "seq(0, 1 - 1e-9, 0.5)", "seq(1, 1, by=0)", "seq(4)", "seq(to=3)",
  "seq(0, 1, l=2.5)", "seq(to=1, by=0.1, len=4)", "seq(0.1, b=0.1, length.out=8)", "seq(2, len=3)", "seq(0.5, 3)",
  "seq(3, by=-1)", "1:2.9999999", "1:2.999999", "3:-1.5", "c(1, NULL, 2)", "rep(1:2, each=2)", "rep(1:2, 2, e=2)",
  "rep(1:3, len=5)", "rep(1:2, times=9, each=2, length.out=5)", "c(4, 6, 8)[2]", "(3:9)[c(1, 4)]", "c(4, 6)[[2]]^2",
  "length(2:6)", "length(NULL)", "round(5/2)", "round(7/2)", "round(c(0.15, 0.25, 2.567), 1)", "round(1250, -2)",
  "min(10, 4:7, 5)", "max(3, 2.5)", "range(c(4, 1, 9))", "sum(1:4, 2)", "prod(2:4)", "mean(c(1, 4))", "median(1:4)",
  "sort(unique(c(3, 1, 3)))", "as.integer(7/2)", "length(paste0(1:3, 'a'))"
)
values <- lapply(setNames(nm = constants), function(text) sprintf("%a", as.double(eval(str2lang(text)))))

data <- data.frame(y = 1, n = 1, x = 1, t = 1, g = 1)
dots <- c(
  "y ~ . + offset(log(t))", "y ~ . + offset(t)", "y ~ . - t + offset(log(t))", "y ~ . + log(t) + poly(x, 2)",
  "cbind(y, n - y) ~ .", "I(y / t) ~ .^2", "y ~ . + s(log(x))", "y ~ g * (. - g) + offset(t)"
)
terms <- lapply(setNames(nm = dots), function(text) attr(terms(as.formula(text), data = data), "term.labels"))

methods <- c(
  mean = "mean.default", cut = "cut.default", as.Date = "as.Date.character", log = "log", round = "round",
  setNames(nm = c(
    "median", "sd", "var", "pmin", "pmax", "cbind", "plogis", "qlogis", "atan2", "ifelse", "factor", "relevel",
    "interaction", "C", "scale", "ns", "bs", "I", "as.factor", "is.na", "as.numeric", "as.integer", "as.character"
  ))
)
arguments <- lapply(methods, function(name) names(formals(args(get(name)))))

recorded <- list(constants = values, columns = names(data), terms = terms, arguments = arguments)
writeLines(jsonlite::toJSON(recorded, pretty = TRUE), file.path(here, "language.json"))
