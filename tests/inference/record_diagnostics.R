# Regenerates diagnostics_rows.csv and diagnostics_terms.csv. Run it from this directory: Rscript record_diagnostics.R
suppressMessages(library(mgcv))
set.seed(1)
n <- 200
x <- runif(n)
rows <- round(data.frame(x, z = sin(3 * x) + rnorm(n, sd = 0.3), w = runif(n), v = rnorm(n) + x), 6)
rows$g <- factor(sample(letters[1:3], n, replace = TRUE))
eta <- with(rows, sin(6 * x) + z^2 / 2 + w * v / 3 + as.integer(g) / 2)
rows$y <- round(eta + rnorm(n, sd = 0.5), 4)
rows$count <- rpois(n, exp(eta / 2))

# Smoothing parameters are given, so that the numbers do not depend on where an optimiser stops.
models <- c(
  "y ~ s(x, k=10, sp=0.01) + s(z, bs='cr', sp=5) + v + g" = "gaussian",
  "count ~ s(x, bs='ps', sp=2) + te(z, w, sp=c(1, 3))" = "poisson",
  "y ~ s(x, k=6, by=v, sp=0.1) + s(z, w, k=15, sp=0.1) + s(g, x, bs='re', sp=2)" = "gaussian"
)
terms <- NULL
for (model in seq_along(models)) {
  fit <- gam(as.formula(names(models)[model]), data = rows, family = models[[model]])
  rows[paste0(c("leverage", "cook"), model)] <- signif(cbind(influence(fit), cooks.distance(fit)), 8)
  smooths <- seq_along(fit$smooth) + 1 # the first column is for the parametric terms
  terms <- rbind(terms, data.frame(
    model, formula = names(models)[model], family = models[[model]],
    signif(t(concurvity(fit)[, smooths]), 8),
    on_first = signif(sapply(concurvity(fit, full = FALSE), function(index) index[2, smooths]), 8),
    k_index = signif(k.check(fit)[, "k-index"], 8)
  ))
}
write.csv(rows, "diagnostics_rows.csv", row.names = FALSE)
write.csv(terms, "diagnostics_terms.csv", row.names = FALSE)
