# Times one job in R, and prints its figures as a line of JSON for measuring.py.
#   Rscript time_in_r.R TMB LIBRARY CASE MODEL_NUMBER
#   Rscript time_in_r.R formula PEER FOLDER FORMULA FAMILY SHORT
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

time_formula <- function(peer, folder, formula, family, short) {
  package <- switch(peer, gam = "mgcv", clmm = "ordinal", glmer = "lme4", peer)
  suppressMessages(library(package, character.only = TRUE))
  data <- read.csv(file.path(folder, "table.csv"), stringsAsFactors = TRUE)
  if (file.exists(path <- file.path(folder, "matrix.csv"))) {
    K <- as.matrix(read.csv(path, row.names = 1))
    dimnames(K) <- rep(list(paste0("site", rownames(K))), 2)
  }
  formula <- as.formula(formula)
  fit <- function() switch(peer,
    glmmTMB = glmmTMB(formula, data, get(switch(family, beta = "beta_family", family))(),
                      start = if (family == "skewnormal") list(psi = 2)),
    gam = gam(formula, family, data, method = "ML"),
    betareg = betareg(formula, data, dist = family),
    glmer = glmer(formula, data, inverse.gaussian("log")),
    clmm = clmm(update(formula, factor(y) ~ .), data = transform(data, g = factor(g))))
  job <- function() {
    spent <- system.time(model <- suppressWarnings(fit()))
    list(seconds = sum(spent[1:2]), loglik = if (peer == "gam") -model$gcv.ubre[[1]] else as.numeric(logLik(model)))
  }
  result <- job()
  if (result$seconds < as.numeric(short)) result$seconds <- min(replicate(3, job()$seconds))
  result
}

args <- commandArgs(TRUE)
result <- do.call(switch(args[1], TMB = time_tmb, formula = time_formula), as.list(args[-1]))
peak <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
result$peak_mb <- as.numeric(gsub("\\D", "", peak)) / 1024
cat("\n", jsonlite::toJSON(result, auto_unbox = TRUE, digits = I(15)), "\n", sep = "")
