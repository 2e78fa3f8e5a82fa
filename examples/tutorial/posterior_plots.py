"""The posterior table and figures that end both tutorials."""

import arviz as az
import numpy as np
from matplotlib import pyplot as plt


def show_posterior(draws, fit, folder):
    """Of the fixed effects. The dashed lines are the maximum likelihood estimates."""
    names = list(dict.fromkeys(label.partition("[")[0] for label in fit.names))
    print("Posterior", az.summary(draws, var_names=names, round_to=4).to_string(), sep="\n", end="\n\n")

    # One (chain, draw) array for each fixed effect.
    values = np.dstack([draws.posterior[name] for name in names]).transpose(2, 0, 1)
    columns = min(len(values), 4)
    rows = -(-len(values) // columns)
    for kind in ("posterior", "traces"):
        figure = plt.figure(figsize=(3 * columns, 2.5 * rows), layout="constrained")
        for k, chains in enumerate(values):
            ax = figure.add_subplot(rows, columns, k + 1, title=fit.names[k])
            if kind == "traces":
                ax.plot(chains.T, linewidth=0.4, alpha=0.7)
                ax.axhline(fit.par[k], color="black", linestyle="--")
            else:
                ax.hist(chains.ravel(), 40, density=True)
                ax.axvspan(*np.quantile(chains, [0.025, 0.975]), color="grey", alpha=0.2, zorder=0)
                ax.axvline(fit.par[k], color="black", linestyle="--")
        figure.savefig(folder / f"{fit.model}_{kind}.png")
