"""Both tutorials' models in one line each, as betareg and glmmTMB fit them."""

from pathlib import Path

import pandas as pd

import tmbpy as tmb

HERE = Path(__file__).parent

women = pd.read_csv(HERE / "stress_anxiety.csv")
regression = tmb.glmm("stress ~ anxiety", women, family="beta")
print(regression.summary(), f"Log-likelihood {regression.loglik:.4f}", sep="\n\n", end="\n\n\n")

water = pd.read_csv(HERE / "water_quality.csv", dtype={"quarter": "category"})
water["location"] = pd.Categorical(water["location"], ["Upstream", "Reservoir", "Downstream"])
mixed = tmb.glmm("y ~ quarter + location + (1 | id)", water, family="beta")
print(mixed.summary(), f"Log-likelihood {mixed.loglik:.4f}", sep="\n\n", end="\n\n")
print("95% profile intervals", mixed.confint(method="profile"), sep="\n", end="\n\n")

# glmmTMB has no unit gamma, which is why the tutorial turns to TMB.
unit_gamma = tmb.glmm("y ~ quarter + location + (1 | id)", water, family="unit_gamma")
print(f"With the unit gamma, the log-likelihood is {unit_gamma.loglik:.4f}")
