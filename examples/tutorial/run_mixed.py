"""Water quality at 16 plants: beta and unit gamma mixed models, with tables, profiles and posteriors."""

from pathlib import Path

import numpy as np
import pandas as pd
from beta_mixed import beta_mixed
from posterior_plots import show_posterior
from unit_gamma_mixed import unit_gamma_mixed

import tmbpy as tmb

HERE = Path(__file__).parent
FIGURES = HERE / "figures"
FIGURES.mkdir(exist_ok=True)

water = pd.read_csv(HERE / "water_quality.csv").dropna()
water["location"] = pd.Categorical(water["location"], ["Upstream", "Reservoir", "Downstream"])
print(water.pivot_table("y", "location", "quarter", observed=True).round(3), end="\n\n")

# logit(mu) = intercept + quarter + location + u[plant]
X = pd.get_dummies(water[["quarter", "location"]], columns=["quarter", "location"], drop_first=True)
X.insert(0, "intercept", 1)
Z = pd.get_dummies(water["id"])
data = {"Y": water["y"], "X": X, "Z": Z}
parameters = {"beta": np.zeros(X.shape[1]), "u": np.zeros(Z.shape[1]), "logsigma": 1.0, "logphi": 1.0}
terms = {f"beta[{k}]": term for k, term in enumerate(X.columns)}

fits = []
for model in (beta_mixed, unit_gamma_mixed):
    obj = tmb.make_adfun(model, data, parameters, random=["u"])
    fit = tmb.fit(obj)
    fits.append(fit)
    print(f"{fit.model}: log-likelihood {-fit.objective:.4f}. {fit.message}", end="\n\n")

    report = tmb.sdreport(obj)
    print("Fixed effects", report.summary("fixed").rename(terms), sep="\n", end="\n\n")
    print("By the delta method", report.summary("report"), sep="\n", end="\n\n")

    profiles = tmb.tmbprofile(obj)
    print("95% profile intervals", profiles.confint().rename(terms), sep="\n", end="\n\n")
    profiles.plot().savefig(FIGURES / f"{fit.model}_profiles.png")

    # With flat priors, over the fixed and the random effects together.
    show_posterior(tmb.sample(obj, chains=4, seed=1), fit, FIGURES)

print(pd.DataFrame({fit.model: {"log-likelihood": -fit.objective, "AIC": fit.aic} for fit in fits}).T)
