"""Times what follows a fit against the fit itself, and an MMRM against R's mmrm if Rscript has it.

python benchmarks/bench_means.py
"""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import tmbpy as tmb

IN_R = """
suppressMessages({library(mmrm); library(emmeans); library(car)})
d <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
d$id <- factor(d$id)
for (method in c("Satterthwaite", "Kenward-Roger")) {
  seconds <- system.time({
    m <- mmrm(y ~ base + sex + arm * visit + us(visit | id), d, method = method,
              vcov = if (method == "Kenward-Roger") "Kenward-Roger-Linear")
    summary(m); summary(pairs(emmeans(m, ~ arm | visit))); Anova(m, type = "III")
  })
  cat(sprintf("mmrm, %s: %.2f s, log-likelihood %.3f\\n", method, sum(seconds[1:2]), logLik(m)))
}
"""


def timed(function, *arguments, **keywords):
    began = time.process_time()
    return function(*arguments, **keywords), time.process_time() - began


def many_rows(rows):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"g": rng.integers(rows // 20, size=rows), "item": rng.integers(300, size=rows)})
    data = data.assign(a=rng.choice(list("abcd"), rows), b=rng.choice(list("xyz"), rows))
    data["x"] = rng.normal(size=rows)
    own, slopes = rng.normal(size=(2, rows // 20))[:, data["g"]]
    noise = rng.normal(size=300)[data["item"]] + rng.normal(size=rows)
    return data.assign(y=own + (0.3 + 0.5 * slopes) * data["x"] + noise)


def trial(subjects, visits):
    rng, (subject, visit) = np.random.default_rng(2), np.divmod(np.arange(subjects * visits), visits)
    steps = np.arange(visits)
    covariance = (0.3 + 0.7 * 0.8 ** np.abs(steps[:, None] - steps)) * np.outer(*[1 + steps / 10] * 2)
    data = pd.DataFrame({"id": subject, "visit": [f"v{k:02}" for k in visit]})
    data["arm"], data["sex"] = (
        np.array(["drug", "placebo"])[subject % 2],
        rng.choice(["f", "m"], subjects)[subject],
    )
    data["base"] = rng.normal(size=subjects)[subject]
    noise = rng.multivariate_normal(np.zeros(visits), covariance, subjects).ravel()
    data["y"] = 0.5 * data["base"] + 0.03 * visit * (subject % 2) + noise
    return data[(visit < rng.geometric(0.04, subjects)[subject]) & (rng.random(visit.size) > 0.03)]


def mmrm(data, df):
    fit = tmb.glmm("y ~ base + sex + arm * visit + us(visit + 0 | id)", data, disp="~0", reml=True)
    fit.coef_table(df), fit.contrasts("arm", "visit", df=df), fit.anova(3, df)
    return fit


if __name__ == "__main__":
    small = mmrm(trial(50, 3), "kenward-roger")  # compiles and imports
    data = many_rows(100_000)
    for random in ("(1 | g)", "(x | g)", "(1 | g) + (1 | item)"):
        fit, seconds = timed(tmb.glmm, f"y ~ a * b + x + {random}", data, reml=True)
        after = {
            "means": timed(fit.means, "a", "b")[1],
            "type III": timed(fit.anova, 3)[1],
            "Satterthwaite": timed(fit.coef_table, "satterthwaite")[1],
        }
        print(f"{random}: fit {seconds:.2f} s,", ", ".join(f"{name} {s:.3f} s" for name, s in after.items()))
    data = trial(1000, 10)
    for df in ("satterthwaite", "kenward-roger"):
        fit, seconds = timed(mmrm, data, df)
        print(f"tmbpy, {df}: {seconds:.2f} s, log-likelihood {fit.loglik:.3f}", flush=True)
    if shutil.which("Rscript"):
        with tempfile.TemporaryDirectory() as folder:
            data.to_csv(table := Path(folder, "trial.csv"), index=False)
            (script := Path(folder, "mmrm.R")).write_text(IN_R)
            subprocess.run(["Rscript", script, table], check=False)
