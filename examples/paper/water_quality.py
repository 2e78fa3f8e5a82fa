"""Does the water quality change as a river passes a dam? From a CSV file to a paper's table and figure.

The index lies between 0 and 1. It was measured each quarter upstream of 16 hydroelectric plants in Paraná, in
their reservoirs and downstream (COPEL; Petterle et al., 2021). This writes figures/table.csv and
figures/figure.pdf in the working folder, and needs tmbpy[plot].
"""

from pathlib import Path

import pandas as pd
from matplotlib import pyplot

import tmbpy as tmb

water = pd.read_csv(Path(__file__).parents[1] / "tutorial" / "water_quality.csv").dropna()
water["location"] = pd.Categorical(water["location"], ["Upstream", "Reservoir", "Downstream"])

fit = tmb.glmm("y ~ factor(quarter) + location + (1 | id)", water, family="beta")
print(fit.diagnose(seed=1), fit.anova(), fit.icc(), sep="\n\n", end="\n\n")

# The mean index over all plants and quarters, and each place against the water that comes in.
means = fit.means("location", type="response", marginal=True)
ratios = fit.contrasts("location", control="Upstream", type="response")


def with_interval(table, digits):
    return [
        f"{row.estimate:.{digits}f} ({row.lower:.{digits}f} to {row.upper:.{digits}f})"
        for row in table.itertuples()
    ]


table = pd.DataFrame(
    {
        "Location": means["location"],
        "Samples": water["location"].value_counts(sort=False).to_numpy(),
        "Mean index (95% CI)": with_interval(means, 3),
        "Odds ratio (95% CI)": ["1 (reference)", *with_interval(ratios, 2)],
        "p (Dunnett)": ["", *(f"{p:.3f}" for p in ratios["p"])],
    }
)
print(table.to_string(index=False))

figure, (left, right) = pyplot.subplots(1, 2, figsize=(7, 2.8), sharey=True, layout="constrained")
fit.plot_effects("location", marginal=True, ax=left).set(xlabel="Location", ylabel="Water quality index")
fit.plot_effects("quarter", marginal=True, ax=right).set(xlabel="Quarter", ylabel="")

(folder := Path("figures")).mkdir(exist_ok=True)
table.to_csv(folder / "table.csv", index=False)
figure.savefig(folder / "figure.pdf")
