# Regenerates r_fits.csv and r_rows.csv. Run it from this directory: Rscript record.R
suppressMessages(library(mgcv))
set.seed(1)
n <- 30
x <- round(runif(n), 3)
m <- exp(0.5 + x)
prior <- sample(c(1, 2, 3), n, replace = TRUE)
trials <- sample(2:9, n, replace = TRUE)
successes <- rbinom(n, trials, plogis(2 * x - 1))
responses <- lapply(list(
  real = 3 + m + rt(n, 4) / 2,
  positive = rgamma(n, 5, 5 / m),
  count = rnbinom(n, 2, mu = 3 * m),
  binary = rbinom(n, 1, plogis(2 * x - 1)),
  share = rbeta(n, 2 * m, 5),
  rain = rTweedie(m, 1.4, 1.5)
), signif, 5)
responses$pair <- cbind(successes, trials - successes)
write.csv(data.frame(x, prior, responses[names(responses) != "pair"], successes, failures = trials - successes),
          "r_rows.csv", row.names = FALSE)

both <- c(
  "gaussian()" = "real", "gaussian(link=log)" = "real", "gaussian(inverse)" = "real",
  "binomial()" = "binary", "binomial(link=\"probit\")" = "pair", "binomial(cloglog)" = "pair",
  "binomial(cauchit)" = "binary", "binomial(logit)" = "pair", "quasibinomial()" = "share",
  "poisson()" = "count", "poisson(sqrt)" = "count", "quasipoisson()" = "rain",
  "Gamma()" = "positive", "Gamma(link=log)" = "positive", "Gamma(power(1/3))" = "positive",
  "inverse.gaussian()" = "positive", "inverse.gaussian(log)" = "positive"
)
mgcv_only <- c(
  "nb()" = "count", "nb(theta=2)" = "count", "nb(theta=-2, link=sqrt)" = "count", "negbin(2.5)" = "count",
  "tw()" = "rain", "tw(theta=1.3)" = "rain", "Tweedie(1.25, power(0))" = "rain",
  "betar()" = "share", "betar(theta=8, link=probit)" = "share",
  "scat()" = "real", "scat(theta=c(5, 0.5), link=log)" = "real"
)

record <- function(spelling, response, tool, weighted) {
  y <- responses[[response]]
  w <- if (weighted) prior else rep(1, n)
  family <- eval(parse(text = spelling))
  fit <- if (tool == "glm") {
    glm(y ~ x, family = family, weights = w, control = list(epsilon = 1e-14, maxit = 200))
  } else {
    gam(y ~ x, family = family, weights = w, method = "REML", control = list(epsilon = 1e-12))
  }
  family <- fit$family
  extended <- inherits(family, "extended.family")
  theta <- if (extended) family$getTheta(TRUE) else NA
  saturated <- if (extended) {
    family$ls(fit$y, fit$prior.weights, family$getTheta(), 0.7)$ls
  } else {
    fix.family.ls(family)$ls(fit$y, fit$prior.weights, fit$prior.weights, 0.7)[1]
  }
  data.frame(
    spelling, response, tool, weighted, intercept = coef(fit)[1], slope = coef(fit)[2],
    theta1 = theta[1], theta2 = theta[2], scale = if (tool == "glm") summary(fit)$dispersion else fit$reml.scale,
    deviance = deviance(fit), pearson = sum(residuals(fit, "pearson")^2), aic = AIC(fit), saturated
  )
}

fits <- list()
for (weighted in c(FALSE, TRUE)) {
  for (spelling in names(both)) {
    fits <- c(fits, list(record(spelling, both[[spelling]], "glm", weighted)))
  }
  chosen <- c(both[c("gaussian(link=log)", "binomial(logit)", "Gamma(link=log)", "inverse.gaussian(log)")], mgcv_only)
  for (spelling in names(chosen)) {
    fits <- c(fits, list(record(spelling, chosen[[spelling]], "mgcv", weighted)))
  }
}
write.csv(do.call(rbind, fits), "r_fits.csv", row.names = FALSE)
