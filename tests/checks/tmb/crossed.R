# Writes crossed.json: TMB's one-step residuals for crossed.cpp. Run it in this folder.
library(TMB)
source <- file.path(tempdir(), "crossed.cpp")
file.copy("crossed.cpp", source)
compile(source, flags = "-O0")
dyn.load(dynlib(file.path(tempdir(), "crossed")))

tables <- list(
  normal = matrix(c(1.3, -0.4, 0.9, 2.6, 2.1, NA, -0.2, 1.4, 0.2, -1.5, 1.1, 3.4), 4),
  binomial = matrix(c(4, 1, 3, 6, 5, NA, 2, 6, 3, 0, 4, 5), 4)
)
predict <- function(family, method, columns, ...) {
  y <- tables[[family]]
  data <- list(y = y, family = match(family, names(tables)) - 1)
  start <- list(mean = 0.5, rows = numeric(4), columns = numeric(3))
  obj <- MakeADFun(data, start, random = c("rows", "columns"), DLL = "crossed", silent = TRUE)
  obj$fn(obj$par)
  result <- oneStepPredict(obj, "y", "keep", method = method, subset = which(!is.na(y)), trace = FALSE, ...)
  as.list(result[intersect(columns, names(result))])
}
residuals <- list(
  normal = list(
    oneStepGaussianOffMode = predict("normal", "oneStepGaussianOffMode", c("residual", "mean")),
    oneStepGaussian = predict("normal", "oneStepGaussian", c("residual", "mean", "sd")),
    oneStepGeneric = predict("normal", "oneStepGeneric", c("residual", "mean"), splineApprox = FALSE)
  ),
  binomial = list(
    oneStepGeneric = predict("binomial", "oneStepGeneric", c("Fx", "px", "mean"), discrete = TRUE, discreteSupport = 0:6)
  )
)
jsonlite::write_json(list(tables = tables, residuals = residuals), "crossed.json", digits = I(10), na = "null")
