# Writes answers.json: what TMB gives for series.cpp. Run it in this folder.
library(TMB)
source <- file.path(tempdir(), "series.cpp")
file.copy("series.cpp", source)
compile(source, flags = "-O0")
dyn.load(dynlib(file.path(tempdir(), "series")))

series <- list(
  normal = c(1.31, 0.42, 0.87, 1.95, 2.21, 1.12, -0.23, 0.64),
  poisson = c(3, 0, 2, 7, 9, 4, 1, 2),
  gamma = c(3.1, 0.9, 2.2, 6.5, 8.3, 2.9, 1.1, 1.7)
)
make <- function(family, with_tails = 0) {
  data <- list(y = series[[family]], family = match(family, names(series)) - 1, with_tails = with_tails, error = 0, reports_u = 1)
  obj <- MakeADFun(data, list(mean = 1, log_sd = -0.7, u = numeric(8)), random = "u", DLL = "series", silent = TRUE)
  obj$fn(obj$par)
  obj
}
predict <- function(family, method, columns, ...) {
  obj <- make(family, as.integer(method == "cdf"))
  result <- oneStepPredict(obj, "y", "keep", method = method, trace = FALSE, ...)
  as.list(result[intersect(columns, names(result))])
}
moments <- c("residual", "mean", "sd")
continuous <- function(family, range) list(
  oneStepGaussianOffMode = predict(family, "oneStepGaussianOffMode", c("residual", "mean")),
  oneStepGaussian = predict(family, "oneStepGaussian", moments),
  oneStepGeneric = predict(family, "oneStepGeneric", c("residual", "mean"), range = range, splineApprox = FALSE),
  cdf = predict(family, "cdf", "residual")
)
answers <- list(
  normal = c(continuous("normal", c(-Inf, Inf)), list(fullGaussian = predict("normal", "fullGaussian", "residual"))),
  gamma = continuous("gamma", c(0, Inf)),
  poisson = list(
    oneStepGeneric = predict("poisson", "oneStepGeneric", c("Fx", "px", "mean"), discrete = TRUE, discreteSupport = 0:200),
    cdf = predict("poisson", "cdf", c("Fx", "px"), discrete = TRUE)
  )
)
reordered <- predict("gamma", "oneStepGaussianOffMode", "residual", subset = c(6, 2, 4), conditional = c(1, 8))

set.seed(1)
check <- checkConsistency(make("poisson"), n = 30)
marginal <- summary(check)$marginal
consistency <- list(gradients = t(sapply(check, function(each) each$gradient)), bias = as.vector(marginal$bias), p_value = marginal$p.value)
jsonlite::write_json(
  list(series = series, residuals = answers, reordered = reordered$residual, consistency = consistency),
  "answers.json", digits = I(10), auto_unbox = TRUE
)
