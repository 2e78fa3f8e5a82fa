# TMB's half of interval_coverage.py: fits beta_mixed.cpp to each row of the file Y in the working folder.
suppressMessages({library(TMB); library(Matrix)})
compile("beta_mixed.cpp")
dyn.load(dynlib("beta_mixed"))
read <- function(file) unname(as.matrix(read.table(file)))
sparse <- function(file) as(as(read(file), "generalMatrix"), "TsparseMatrix")
X <- sparse("X")
Z <- sparse("Z")
start <- list(beta = numeric(ncol(X)), u = numeric(ncol(Z)), logsigma = 1, logphi = 1)
refit <- function(Y) {
  obj <- MakeADFun(list(Y = Y, X = X, Z = Z), start, random = "u", DLL = "beta_mixed", silent = TRUE)
  optimum <- nlminb(obj$par, obj$fn, obj$gr)
  c(optimum$objective, summary(sdreport(obj), "fixed"))
}
seconds <- system.time(results <- t(apply(read("Y"), 1, refit)))
write.table(results, "results", row.names = FALSE, col.names = FALSE)
cat(sum(seconds[1:2]), file = "seconds")
