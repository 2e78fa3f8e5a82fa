# Writes answers.json: simulated data for counts.cpp, and TMB's results on them. Run it in this folder.
library(TMB)
source_file <- normalizePath("counts.cpp")
answers_file <- file.path(getwd(), "answers.json")
setwd(tempdir())
file.copy(source_file, ".")
compile("counts.cpp", flags = "-O0")
dyn.load(dynlib("counts"))

fitted <- function(data, ...) {
  start <- list(beta = c(0, 0), u = rep(0, max(data$group) + 1), log_sigma = 0, atanh_rho = 0)
  map <- if (data$kind == "groups") list(atanh_rho = factor(NA)) else list()
  obj <- MakeADFun(data, start, map = map, DLL = "counts", silent = TRUE, ...)
  newtonOption(obj, tol = 1e-12, grad.tol = 1e-12, step.tol = 1e-12, tol10 = 0)
  gradient <- as.numeric(obj$gr(obj$par))
  par <- nlminb(obj$par, obj$fn, obj$gr)$par
  for (k in 1:3) par <- par - solve(optimHess(par, obj$fn, obj$gr), as.numeric(obj$gr(par)))
  objective <- as.numeric(obj$fn(par))
  obj$env$last.par.best <- obj$env$last.par
  list(obj = obj, par = par, objective = objective, gradient = gradient)
}

basics <- function(fit, report = sdreport(fit$obj, fit$par)) {
  list(objective = fit$objective, start_gradient = I(fit$gradient), summary = unname(summary(report)[, 1:2]))
}

answers <- function(data) {
  fit <- fitted(data, random = "u")
  report <- sdreport(fit$obj, fit$par, bias.correct = TRUE, getJointPrecision = TRUE)
  weights <- c(1, 2, rep(0, length(fit$par) - 2))
  interval <- function(...) as.numeric(confint(tmbprofile(fit$obj, ..., ystep = 0.005, trace = FALSE)))
  list(data = data,
       ml = basics(fit, report),
       bias_corrected = unname(report$unbiased$value),
       joint_precision = unname(as.matrix(report$jointPrecision)),
       cov_report = report$cov,
       log_sigma_interval = interval("log_sigma"),
       lincomb_interval = interval(lincomb = weights),
       reml = basics(fitted(data, random = c("beta", "u"))),
       profiled = basics(fitted(data, random = "u", profile = "beta")))
}

set.seed(1)
group <- rep(0:7, each = 5)
x <- round(rnorm(40), 2)
groups <- list(kind = "groups", y = rbinom(40, 4, plogis(0.3 + 0.6 * x + rnorm(8)[group + 1])), x = x, group = group)
u <- as.numeric(arima.sim(list(ar = 0.7), 14, sd = 0.6))
group <- rep(0:13, each = 2)
series <- list(kind = "series", y = rpois(28, exp(1.5 + 0.3 * x[1:28] + u[group + 1])), x = x[1:28], group = group)
all <- list(version = as.character(packageVersion("TMB")), groups = answers(groups), series = answers(series))
writeLines(jsonlite::toJSON(all, auto_unbox = TRUE, digits = I(10)), answers_file)
