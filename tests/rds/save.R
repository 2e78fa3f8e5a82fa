# Writes the files beside it, which the tests read. Run it in this folder.
library(Matrix)

general <- matrix(c(1, 0, 2, 0, 3, 0, 4, 5, 6), 3)
symmetric <- matrix(c(4, 1, 0, 1, 5, 2, 0, 2, 6), 3)
sparse <- as(general, "CsparseMatrix")
matrices <- list(
  dgC = sparse, dgR = as(sparse, "RsparseMatrix"), dgT = as(sparse, "TsparseMatrix"), lgC = sparse > 2,
  ngC = as(sparse, "nMatrix"), dsC = as(symmetric, "CsparseMatrix"),
  dsT = as(t(as(symmetric, "CsparseMatrix")), "TsparseMatrix"), dtC = tril(sparse),
  unit_dtC = diagN2U(as(matrix(c(1, 7, 0, 1), 2), "CsparseMatrix")),
  repeated = new("dgTMatrix", i = c(0L, 0L), j = c(1L, 1L), x = c(2, 3), Dim = c(2L, 2L)),
  ddi = Diagonal(x = c(2, 3)), identity = Diagonal(2), p = as(c(2L, 3L, 1L), "pMatrix"),
  empty = sparseMatrix(integer(), integer(), x = numeric(), dims = c(0, 2)),
  dge = Matrix(general, sparse = FALSE), dsy = Matrix(symmetric, sparse = FALSE),
  dsp = pack(Matrix(symmetric, sparse = FALSE)), dpo = as(Matrix(symmetric, sparse = FALSE), "dpoMatrix"),
  dtr = triu(Matrix(general, sparse = FALSE)), dtp = pack(tril(Matrix(general, sparse = FALSE)))
)
saveRDS(lapply(matrices, function(x) list(saved = x, dense = as.matrix(x) + 0)), "matrices.rds")

coded <- factor(c("b", "a", NA, "b"))
dim(coded) <- c(2, 2)
saveRDS(compress = "xz", file = "values.rds", list(
  number = 2.5, count = 3L, flag = TRUE, text = "zoë", latin = iconv("zoë", "UTF-8", "latin1"),
  words = c("a", NA), nothing = NULL, sequence = 1:4, sorted = sort(c(3, 1, 2)), none = numeric(),
  reals = c(1, NA, Inf), integers = c(1L, NA), flags = c(TRUE, NA), missing = NA, named = c(a = 1, b = 2),
  cube = array(1:12, c(2, 3, 2), list(c("x", "y"), NULL, NULL)), cell = matrix(7), series = ts(c(5, 6)),
  counts = table(c(1, 1, 2)), groups = factor(c("c", "a", NA), c("c", "b", "a")), coded = coded,
  table = data.frame(y = c(1.5, NA), site = factor(c("s", "n")), note = c("p", "q")),
  one_row = data.frame(y = 1), nested = list(list(a = 1), c(1, 2)), loose = list(a = 1, 2, a = 3),
  no_items = list(), code = function(x) x, formula = y ~ x
))

data <- list(y = c(4, 6, 0), group = factor(c("u", "v", "w")))
parameters <- list(theta = c(1, 3, 7), log_sd = 0)
map <- list(theta = factor(c("a", "a", NA)), log_sd = factor(NA))
save(data, parameters, map, file = "inputs.RData")
save(data, parameters, map, file = "inputs_version2.RData", version = 2, compress = "bzip2")

# Vectors that R keeps in a compact form, beside the same values written out in full.
numbers <- c(1, NA, 2.5, 1e5, 123456, 1e-4, 1e-5, 0.1 + 0.2, 1 / 3, -1e15, 2^53, 1e-300, NaN, -Inf, -0)
compact <- list(
  falling = 5:1, through_zero = 2:-3, real = as.numeric(7:3), large = 3e9:(3e9 - 2), sorted = sort(c(2L, NA, 1L), na.last = TRUE),
  texts = as.character(numbers), integer_texts = as.character(c(100000L, NA, -3L)), sequence_texts = as.character(3:1),
  shaped = structure(600:1, dim = c(20, 30)), long_list = structure(as.list(1:70), note = "wrapped")
)
saveRDS(compact, "compact.rds")
saveRDS(compact, "written_out.rds", version = 2)

# Data among all else that a workspace may hold.
weak <- rlang::new_weakref(new.env())
shared <- new.env()
Point <- setClass("Point", representation(x = "numeric", f = "function"))
identifiers <- structure(readBin(as.raw(c(1, 0, 0, 0, 0, 0, 0, 64, 0, 0, 0, 0, 0, 0, 0, 128)), "double", 2), class = "integer64")
crowded <- list(
  code = compiler::cmpfun(function(x, ...) for (i in x) (function(y = 2) y + i)(x[, 1])),
  spaces = list(.BaseNamespaceEnv, as.environment("package:stats"), asNamespace("stats"), shared, shared, weak, weak),
  point = Point(x = 1, f = sum), pairs = as.pairlist(setNames(as.list(1:1500), rep("a", 1500))),
  bytes = as.raw(c(1, 255)), letters = matrix(c("a", "b", NA, "d"), 2), day = as.Date("1970-01-11"),
  euro = `Encoding<-`("\x80", "latin1"),
  table = data.frame(
    day = as.Date(c("2020-02-29", NA)), moment = as.POSIXct(c("2020-06-01 12:00", NA), "Europe/Oslo"),
    wait = as.difftime(c(1.5, NA), units = "hours"), age = 2:1, row.names = c("cod", "hake")
  ),
  y = c(1.5, 2.5)
)
suppressWarnings({
  saveRDS(c(crowded, list(identifiers = identifiers)), "crowded.rds", compress = "xz")
  saveRDS(crowded, gzfile("crowded_ascii.rds"), ascii = TRUE, version = 2)
})
