# Times one fit for tools.py, and prints seconds, peak MB beyond the data, and the error against the truth.
arguments <- commandArgs(TRUE)
columns <- strsplit(arguments[2], ",")[[1]]
tool <- arguments[5]
suppressMessages(library(if (tool %in% c("gam", "lme4")) tool else "mgcv", character.only = TRUE))
values <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
rows <- as.data.frame(matrix(values, ncol = length(columns), dimnames = list(NULL, columns)))
for (name in intersect(c("g", "h"), columns)) rows[[name]] <- factor(rows[[name]])
model <- as.formula(arguments[3])
family <- get(arguments[4])()
threads <- as.integer(gsub("\\D", "", tool))
fit <- switch(tool,
  "gam" = function() gam(model, family, rows),
  "lme4" = function() lmer(model, rows),
  "mgcv::gam" = function() gam(model, family, rows, method = "REML"),
  function() bam(model, family, rows, discrete = TRUE, nthreads = threads, rho = as.numeric(arguments[7]))
)
memory <- function(name) as.numeric(gsub("\\D", "", grep(name, readLines("/proc/self/status"), value = TRUE))) / 1024
rm(values)
invisible(gc())
cat("5", file = "/proc/self/clear_refs")
before <- memory("VmRSS")
seconds <- c()
while (sum(seconds) < as.numeric(arguments[6]) && length(seconds) < 30) {
  start <- Sys.time()
  fitted <- fit()
  seconds <- c(seconds, as.numeric(Sys.time() - start, units = "secs"))
}
cat(median(seconds), memory("VmHWM") - before, sqrt(mean((family$linkfun(fitted(fitted)) - rows$truth)^2)))
