# Run by record.py: fits its cases with glmmTMB, and builds its designs with model.matrix.
suppressMessages({library(glmmTMB); library(jsonlite); library(splines)})
setwd(commandArgs(TRUE)[1])
read <- function(file) {
  table <- read.csv(file, check.names = FALSE)
  table$flag <- as.logical(table$flag)
  table
}
data <- read("data.csv")
new <- read("new.csv")
cases <- fromJSON("cases.json", simplifyVector = FALSE)

# glmmTMB lacks some results for some models.
optional <- function(result) tryCatch(result, error = function(error) NULL)

design <- function(right) {
  X <- model.matrix(as.formula(paste("~", right)), data)
  list(names = I(colnames(X)), checksums = I(colSums(X * sin(seq_len(nrow(X))))))
}

fit <- function(case) {
  name <- switch(case$family, gamma = "ziGamma", beta = "beta_family", t = "t_family", case$family)
  link <- case$link %||% if (case$family == "gamma") "log"
  arguments <- list(
    as.formula(case$formula), quote(data), do.call(name, as.list(link)), REML = isTRUE(case$reml),
    ziformula = as.formula(case$zi %||% "~0"), dispformula = as.formula(case$disp %||% "~1"))
  weights <- case$weights %||% case$frequency_weights
  if (!is.null(weights)) arguments$weights <- as.name(weights)
  named <- function(items) setNames(items, sub("_", "", names(items)))
  codes <- function(each) factor(sapply(each, function(code) code %||% NA))
  if (!is.null(case$map)) arguments$map <- named(lapply(case$map, codes))
  if (!is.null(case$start)) arguments$start <- named(lapply(case$start, unlist))
  m <- do.call(glmmTMB, arguments)
  if (!m$sdr$pdHess) message("glmmTMB has not converged on ", case$formula)
  tables <- lapply(Filter(length, summary(m)$coefficients), function(table)
    list(names = I(rownames(table)), estimate = I(table[, 1]), std_error = I(table[, 2])))
  terms <- do.call(c, unname(VarCorr(m)))
  is_ar1 <- grepl("ar1", case$formula)
  predicted <- function(type, ...) optional(unname(sapply(
    predict(m, new, type = type, se.fit = TRUE, allow.new.levels = TRUE, ...), identity)))
  types <- c("link", "response", "conditional", if (!is.null(case$zi)) "zprob", if (!is.null(case$disp)) "disp")
  modes <- if (length(terms) && !is_ar1) head(as.data.frame(ranef(m)), 3)
  list(
    loglik = as.numeric(logLik(m)), aic = AIC(m), bic = BIC(m), nobs = nobs(m), coefficients = tables,
    groups = I(as.character(names(terms))), sigma = sigma(m), shapes = I(as.numeric(optional(family_params(m)))),
    sd = I(as.numeric(unlist(lapply(terms, function(S) sqrt(diag(S))[if (is_ar1) 1 else TRUE])))),
    correlation = I(as.numeric(unlist(lapply(terms, function(S) {
      R <- attr(S, "correlation")
      if (is_ar1) R[1, 2] else R[upper.tri(R) & R != 0]
    })))),
    predictions = sapply(types, predicted, simplify = FALSE), population = predicted("link", re.form = NA),
    modes = if (!is.null(modes)) list(level = modes$grp, estimate = modes$condval, std_error = modes$condsd),
    residuals = optional(head(unname(residuals(m)), 4)),
    pearson = optional(head(unname(residuals(m, "pearson")), 4)))
}

results <- c(sapply(unlist(cases$designs), design, simplify = FALSE), lapply(cases$fits, fit))
write_json(results, "results.json", auto_unbox = TRUE, digits = I(9), null = "null", na = "null")
