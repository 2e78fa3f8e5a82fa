# Usage: Rscript time_glmmtmb.R CSV FORMULA FAMILY. Times glmmTMB on one table and prints a line of JSON.
args <- commandArgs(TRUE)
suppressMessages({library(glmmTMB); library(jsonlite)})
data <- read.csv(args[1])
family <- switch(args[3], beta = beta_family(), binomial = binomial())
invisible(glmmTMB(as.formula(args[2]), head(data, 300), family))  # first-call costs do not count
spent <- system.time(fit <- glmmTMB(as.formula(args[2]), data, family))
peak <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
result <- list(seconds = spent[["elapsed"]], cpu_seconds = spent[["user.self"]] + spent[["sys.self"]],
               peak_mb = as.numeric(gsub("\\D", "", peak)) / 1024, loglik = as.numeric(logLik(fit)))
cat("\n", toJSON(result, auto_unbox = TRUE, digits = I(15)), "\n", sep = "")
