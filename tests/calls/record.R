# Regenerates rows.csv and recorded.jsonl: Rscript tests/calls/record.R
suppressMessages({ library(mgcv); library(gamm4) })
here <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))

set.seed(3)
n <- 180
d <- data.frame(x = runif(n), z = runif(n), u = runif(n), w = runif(n, 0.5, 2))
d$site <- rep(letters[1:6], each = 30)
d$plot <- rep(LETTERS[1:3], each = 10, times = 6)
d$time <- rep(1:10, 18)
d$first <- d$time == 1
effects <- function(groups, sd) rnorm(length(unique(groups)), 0, sd)[factor(groups)]
signal <- sin(2 * pi * d$x) + 3 * (d$z - 0.4)^2 + effects(d$site, 0.6) + effects(d$site, 1) * d$u +
  effects(paste(d$site, d$plot), 0.3)
d$y <- signal + as.numeric(arima.sim(list(ar = 0.5), n, sd = 0.3))
d$count <- rpois(n, d$w * exp(signal / 2 + 1))
d[] <- lapply(d, function(column) if (is.double(column)) round(column, 3) else column)
write.csv(d, file.path(here, "rows.csv"), row.names = FALSE, quote = FALSE)
d <- read.csv(file.path(here, "rows.csv"), stringsAsFactors = TRUE)

# The tests pass these as the context.
ks <- c(5, 7)
ends <- list(x = c(0, 1))

# Each call says whether we should warn, and how far its linear predictor may be from ours, in its sd.
record <- function(call, warns = FALSE, tolerance = 0.002) {
  capture.output(fit <- suppressMessages(suppressWarnings(eval(str2lang(call)))))
  link <- if (inherits(fit, "gamm")) fitted(fit$lme)
    else if (inherits(fit, "Gam")) fit$additive.predictors
    else if (inherits(fit, "gam")) fit$linear.predictors
    else predict(fit$mer)
  case <- list(call = call, warns = warns, tolerance = tolerance, nobs = length(link), sd = sd(link))
  cat(jsonlite::toJSON(c(case, list(link = unname(link[1:12]))), auto_unbox = TRUE, digits = 5), "\n", sep = "")
}
approximated <- 0.02 # where R uses PQL, or lme4 its own form of the Laplace approximation
sink(file.path(here, "recorded.jsonl"))

# Defaults and arguments
record('gam(y ~ s(x) + s(z), data=d)')
record('bam(y ~ s(x) + s(z), data=d)')
record('gamm(y ~ s(x) + s(z), data=d)')
record('gamm4(y ~ s(x) + s(z), data=d)')
record('gamm4(count ~ s(x), family=poisson, data=d)', tolerance = approximated)
record('gam(y ~ s(x) + s(u), gaussian, d, w, method="ML", sel=TRUE, gam=1.4)')
record('gam(d$count ~ s(d$x), family="Tweedie"(1.2, power(0.5)), weights=d$w)')
record('gam(count ~ s(x), family=poisson, scale=-1, data=d)')
record('gam(count ~ s(x), family=poisson, scale=-1, method="REML", data=d)', warns = TRUE)
record('bam(count ~ s(x), family=poisson, scale=-1, data=d)', tolerance = approximated)
record('bam(count ~ s(x), family=poisson, rho=0.5, data=d)', warns = TRUE, tolerance = approximated)
record('gam(y ~ s(x), optimizer="efs", data=d)')
record('gamm(y ~ s(x), weights=w, method="REML", data=d)', warns = TRUE)
record('gam(count ~ s(x), poisson, d, offset=log(w), subset=z > 0.2 & site != "a")')
record('gam(y ~ s(x), data=d, weights=w / mean(w))')

# Random effects and correlated errors
record('gamm4(y ~ s(x), random=~(u | site) + (1 | site:plot), data=d)')
record('gamm(y ~ s(x), random=list(site=~1, plot=~1), data=d)')
record('gamm(y ~ s(x), random=list(site=pdDiag(~u)), method="REML", data=d)')
record('gamm(y ~ s(x), random=list(site=pdIdent(~plot - 1)), data=d)')
record('gamm(y ~ s(x), random=list(site=~1), correlation=corAR1(form=~time | plot), data=d)')
record('gamm(y ~ s(x), random=list(site=~1), correlation=corARMA(p=2), data=d)')
record('bam(y ~ s(x), rho=0.6, AR.start=d$first, data=d)')

# Knots and smoothing parameters
record('gam(y ~ s(x, bs="cc") + s(z, bs="cr", k=4), knots=list(z=c(0, 0.2, 0.5, 1), x=0:1, u=1:2), data=d)')
record('gam(y ~ te(z, x, bs=c("tp", "cc")), knots=ends, method="REML", data=d)')
record('gam(y ~ s(x), knots=ends, data=d)')
record('gam(y ~ s(x, z, k=5), knots=list(x=c(0, 0, 1, 1, 0.5, 0.2), z=c(0, 1, 0, 1, 0.5, 0.7)), data=d)')
record('gam(y ~ s(x) + s(u, k=4, fx=TRUE) + ti(x, z) + s(z, sp=2), sp=c(0.5, 3, 40, 0.01), data=d)')
record('gam(y ~ s(x) + s(z, by=u), sp=c(-1, 5), data=d)')

# What mgcv ignores or mends
record('gam(y ~ s(x, k=1) + s(z, bs="cr", k=2) + s(u, bs="cc", k=3), data=d)', warns = TRUE)
record('gam(y ~ s(x, z, k=3), data=d)', warns = TRUE)
record('gam(y ~ s(x, k=4.5) + s(z, k=-3) + s(u, k=length(ks) * ks[1] / 3), method="REML", data=d)')
record('gam(y ~ s(x, bs="cr", m=1, xt="cr") + s(site, bs="re", k=3, m=1, fx=FALSE), data=d)')
record('gam(y ~ s(x, m=c(1, 2), xt=NULL, id=NULL, sp=NULL, pc=NULL, by=NA) + s(z, m=0), data=d)')
record('gam(y ~ s(x, z, m=1, bs=c("tp", "tp")), data=d)')
record('gam(y ~ te(x, z, k=c(2, 6), d=NA, xt=NULL), method="REML", data=d)', warns = TRUE)
record('gam(y ~ te(x, z, k=c(4, 4, 4), bs=c("cc", "tp", "tp"), d=c(2, 1)), method="REML", data=d)', warns = TRUE)
record('gam(y ~ te(x, z, k=c(4.4, max(ks) - 1.4)) + ti(u, m=1), method="REML", data=d)')
record('gam(y ~ s(x) + ti(x, z, mc=c(0, 1)), method="REML", data=d)')
record('gam(y ~ s(x, site, bs="fs", k=4, xt=list(bs="cr"), fx=FALSE), method="REML", data=d)', tolerance = 0.05)

# Hastie's gam hides mgcv's from here on.
suppressMessages(library(gam))
record('gam(y ~ s(x, ks[1]) + s(z, df=2), data=d)')
record('gam::gam(count ~ s(x), poisson, d, offset=log(w))', warns = TRUE)
record('gam::gam(y ~ s(x) + gam::s(z), data=d)', warns = TRUE)
sink()
