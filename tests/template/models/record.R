# Stores the inputs of surface.cpp and TMB's answers in surface.rds. Run it in this folder.
library(TMB)
library(Matrix)

built <- file.path(Sys.getenv("BUILD", tempdir()), "surface")
file.copy("surface.cpp", paste0(built, ".cpp"), overwrite = TRUE)
compile(paste0(built, ".cpp"), "-O0", framework = "TMBad")
dyn.load(dynlib(built))

Q <- as(matrix(c(3, -1, 0, -1, 4, -1, 0, -1, 2), 3), "CsparseMatrix")
data <- list(
  index = c(2, 0, 1, 2), gappy = c(3, NA), codes = matrix(c(0, 2, 1, 0), 2), Q = Q,
  blocks = list(matrix(1:2 / 2, 1), matrix(1:4 / 4, 2)), settings = list(count = 1, weights = c(2, 5)),
  lattice = t(as.matrix(expand.grid(1:2, 1:3))) + 0, knots = c(0, 0.5, 1.7, 2, 3.1),
  mesh = lapply(list(M0 = Diagonal(x = 1:3 / 2), M1 = Q, M2 = Q %*% Q), function(x) {
    as(as(x, "generalMatrix"), "TsparseMatrix")
  })
)
parameters <- list(v = c(0.4, 0.9, 1.6), m = matrix(sin(1:9), 3) + 2 * diag(3), cube = array(cos(1:12), c(2, 3, 2)))

parts <- c("containers", "univariate", "multivariate", "numerical")
answers <- sapply(parts, simplify = FALSE, function(part) {
  obj <- MakeADFun(c(data, part = part), parameters, DLL = "surface", silent = TRUE)
  at <- unname(obj$par) + 0.05 * cos(seq_along(obj$par))
  list(at = at, fn = obj$fn(at), gr = c(obj$gr(at)), report = obj$report(at))
})
saveRDS(list(data = data, parameters = parameters, answers = answers), "surface.rds")
