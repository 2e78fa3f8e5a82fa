"""Writes recorded_means.json afresh. It needs Rscript with the packages below, which the tests do not."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

SCRIPT = """
suppressMessages({library(glmmTMB); library(lmerTest); library(mmrm); library(emmeans); library(car)})
d <- read.csv("data.csv", stringsAsFactors = TRUE)
d$id <- factor(d$id)
coefs <- function(m, ...) as.data.frame(coef(summary(m, ...)))
robust <- function(m, cluster) data.frame(estimate = coef(m), SE = sqrt(diag(sandwich::vcovCL(m, cluster))))
ours <- list(
  estimate = "^([Ee]stimate|emmean|response|rate|prob|(odds.)?ratio|.*trend)$",
  std_error = "^(SE|Std. Error)$", df = "^(df|Df|NumDF)$", den_df = "^(DenDF|Df.res)$",
  statistic = "^(F|F value|Chisq)$", p = "^(p.value|Pr.*)$",
  lower = "^(lower.CL|asymp.LCL)$", upper = "^(upper.CL|asymp.UCL)$")
as_ours <- function(found) {
  if (inherits(found, "emmGrid")) found <- summary(found, infer = c(TRUE, found@misc$infer[2]))
  columns <- Filter(length, lapply(ours, grep, names(found)))
  lapply(columns, function(k) I(found[[k]]))
}
results <- lapply(jsonlite::fromJSON("cases.json", simplifyVector = FALSE), function(case) {
  m <<- eval(str2lang(case$fit), globalenv())
  lapply(case$calls, function(call) tryCatch(
    as_ours(eval(str2lang(call), globalenv())), error = function(error) message(call, ": ", error)))
})
jsonlite::write_json(results, "results.json", digits = I(7), na = "string")
"""

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    import means_cases as cases

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cases.trial().to_csv(folder / "data.csv", index=False)
        asked = {
            name: {"fit": in_r.replace("(F,", f"({arguments['formula']},"), "calls": cases.CALLS[name]}
            for name, (arguments, in_r) in cases.FITS.items()
        }
        (folder / "cases.json").write_text(json.dumps(asked))
        (folder / "record.R").write_text(SCRIPT)
        subprocess.run(["Rscript", "record.R"], cwd=folder, check=True)
        results = json.loads((folder / "results.json").read_text(encoding="utf-8"))
    lines = [
        f"{json.dumps(f'{name}.{call}')}: {json.dumps(table, separators=(',', ':'))}"
        for name, calls in results.items()
        for call, table in calls.items()
    ]
    cases.RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
