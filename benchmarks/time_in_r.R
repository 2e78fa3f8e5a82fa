# Times one job in R, and prints its figures as a line of JSON for measuring.py.
#   Rscript time_in_r.R TMB LIBRARY CASE MODEL_NUMBER
#   Rscript time_in_r.R glmmTMB CSV FORMULA FAMILY
seconds <- function(expr) { start <- Sys.time(); force(expr); as.numeric(Sys.time() - start, units = "secs") }

decode <- function(x) {
  dim <- as.integer(unlist(x$dim))
  if (!is.null(x[["i"]])) return(new("dgTMatrix", i = x$i, j = x$j, x = as.numeric(x$x), Dim = dim))
  if (length(dim) > 1) array(as.numeric(x$values), dim) else as.numeric(x$values)
}

time_tmb <- function(path, case, model_number) {
  suppressMessages({library(TMB); library(Matrix)})
  dyn.load(dynlib(path))
  config(trace.atomic = 0, trace.optimize = 0, trace.parallel = 0, DLL = basename(path))
  raw <- jsonlite::fromJSON(gzfile(case), simplifyDataFrame = FALSE, simplifyMatrix = FALSE)
  data <- c(lapply(raw$data, decode), model_number = as.integer(model_number))
  parameters <- lapply(raw$parameters, decode)
  job <- function() {
    setup <- seconds(obj <- MakeADFun(data, parameters, random = unlist(raw$random), DLL = basename(path), silent = TRUE))
    fit <- seconds(opt <- nlminb(obj$par, obj$fn, obj$gr, control = list(iter.max = 1000, eval.max = 2000)))
    list(setup = setup, fit = fit, sdreport = seconds(sdreport(obj)), objective = opt$objective)
  }
  result <- job()
  # A short job is repeated, so that R's first-call costs do not count against TMB.
  if (result$setup + result$fit + result$sdreport < 3) job() else result
}

time_glmmtmb <- function(path, formula, family) {
  suppressMessages(library(glmmTMB))
  data <- read.csv(path)
  family <- switch(family, beta = beta_family(), binomial = binomial())
  glmmTMB(as.formula(formula), head(data, 300), family)  # first-call costs do not count
  spent <- system.time(fit <- glmmTMB(as.formula(formula), data, family))
  list(seconds = spent[["elapsed"]], cpu_seconds = spent[["user.self"]] + spent[["sys.self"]],
       loglik = as.numeric(logLik(fit)))
}

args <- commandArgs(TRUE)
result <- do.call(switch(args[1], TMB = time_tmb, glmmTMB = time_glmmtmb), as.list(args[-1]))
peak <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
result$peak_mb <- as.numeric(gsub("\\D", "", peak)) / 1024
cat("\n", jsonlite::toJSON(result, auto_unbox = TRUE, digits = I(15)), "\n", sep = "")
