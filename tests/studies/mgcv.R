# Fits one formula (by REML, or as scam does) to each data set in a file of doubles, and writes p-values, curves and their errors.
arguments <- commandArgs(TRUE)
suppressMessages(library(arguments[7], character.only = TRUE))
columns <- strsplit(arguments[2], ",")[[1]]
n <- as.integer(arguments[3])
grid <- as.numeric(strsplit(arguments[6], ",")[[1]])
new_rows <- as.data.frame(sapply(columns, function(name) grid))
input <- file(arguments[1], "rb")
output <- file(paste0(arguments[1], ".out"), "wb")
while (length(values <- readBin(input, "double", n * length(columns)))) {
  rows <- as.data.frame(matrix(values, n, dimnames = list(NULL, columns)))
  model <- as.formula(arguments[4])
  fit <- if (arguments[7] == "scam") scam(model, data = rows) else gam(model, arguments[5], rows, method = "REML")
  level <- mean(predict(fit, new_rows) - rowSums(predict(fit, new_rows, type = "terms")))
  terms <- predict(fit, new_rows, type = "terms", se.fit = TRUE)
  writeBin(as.numeric(c(summary(fit)$s.pv, terms$fit[, 1], terms$se.fit[, 1], level)), output)
}
close(output)
