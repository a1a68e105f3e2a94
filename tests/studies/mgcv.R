# Fits one formula by REML to each data set in a file of doubles, and writes p-values, curves and their errors.
suppressMessages(library(mgcv))
arguments <- commandArgs(TRUE)
columns <- strsplit(arguments[2], ",")[[1]]
n <- as.integer(arguments[3])
grid <- as.numeric(strsplit(arguments[6], ",")[[1]])
new_rows <- as.data.frame(sapply(columns, function(name) grid))
input <- file(arguments[1], "rb")
output <- file(paste0(arguments[1], ".out"), "wb")
while (length(values <- readBin(input, "double", n * length(columns)))) {
  rows <- as.data.frame(matrix(values, n, dimnames = list(NULL, columns)))
  fit <- gam(as.formula(arguments[4]), family = arguments[5], data = rows, method = "REML")
  terms <- predict(fit, new_rows, type = "terms", se.fit = TRUE)
  writeBin(as.numeric(c(summary(fit)$s.pv, terms$fit[, 1], terms$se.fit[, 1], coef(fit)[1])), output)
}
close(output)
