"""Means and tests, each with the call that gives it in R. regression/record_means.py stores those."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import tmbpy as tmb

RECORDED = Path(__file__).parent / "regression" / "recorded_means.json"


@cache
def trial():
    """Unbalanced: 30 subjects in 10 centres, with up to four visits each."""
    rng, (subject, visit) = np.random.RandomState(4), np.divmod(np.arange(120), 4)
    data = pd.DataFrame(
        {"id": subject, "centre": subject // 3, "week": 2 * visit, "x": rng.normal(1, 1, 120)}
    )
    data["visit"], data["arm"] = (
        np.array(list("abcd"))[visit],
        rng.choice(["high", "low", "none"], 30)[subject],
    )
    data["sex"], data["old"] = rng.choice(["f", "m"], 120), 1 * (rng.uniform(size=120) < 0.3)
    data["hours"], data["n"] = rng.uniform(1, 3, 120), rng.randint(1, 5, 120)
    own = rng.normal(size=30)[subject] + rng.normal(size=10)[subject // 3]
    eta = 0.3 * data["x"] + 0.5 * (data["arm"] == "low") * (visit > 1) + 0.6 * own
    data["y"] = eta + 0.3 * rng.normal(size=30)[subject] * visit + rng.normal(size=120) * 0.6
    data["noise"] = rng.normal(size=120)
    data["noise"] -= 0.8 * data.groupby("id")["noise"].transform("mean")
    data["count"] = rng.poisson(data["hours"] * np.exp(0.5 + eta))
    data["zeros"] = data["count"] * (rng.uniform(size=120) < 0.7)
    data["yes"] = 1 * (rng.logistic(size=120) < eta)
    return data[rng.uniform(size=120) > 0.05 * visit].reset_index(drop=True)


#: The arguments of glmm, and the fit in R.
FITS = {
    "slopes": ({"formula": "y ~ arm * sex + x + (week | id)", "reml": True}, "lmer(F, d)"),
    "ml": ({"formula": "y ~ arm * x + factor(week) + (1 | id)"}, "lmer(F, d, REML = FALSE)"),
    "crossed": ({"formula": "y ~ arm * old + x + (1 | id) + (1 | visit)", "reml": True}, "lmer(F, d)"),
    "singular": ({"formula": "noise ~ arm + visit + (1 | id)", "reml": True}, "lmer(F, d)"),
    "weighted": (
        {"formula": "y ~ arm + visit + (1 | centre/id)", "reml": True, "precision_weights": "n"},
        "lmer(F, d, weights = n)",
    ),
    "logged": ({"formula": "log(hours) ~ arm + poly(x, 2)", "reml": True}, "lm(F, d)"),
    "mmrm": (
        {"formula": "y ~ x + arm * visit + us(visit + 0 | id)", "disp": "~0", "reml": True},
        "mmrm(y ~ x + arm * visit + us(visit | id), d, optimizer = 'BFGS',"
        " optimizer_control = list(reltol = 1e-15))",
    ),
    "ar1": (
        {"formula": "y ~ x + arm + ar1(week + 0 | id)", "disp": "~0", "reml": True},
        "mmrm(y ~ x + arm + ar1(visit | id), d)",
    ),
    "counts": (
        {"formula": "count ~ arm * sex * x + old + offset(log(hours)) + (1 | id)", "family": "poisson"},
        "glmmTMB(F, d, poisson)",
    ),
    "zeros": (
        {"formula": "zeros ~ arm + x + (1 | id)", "family": "poisson", "zi": "~sex"},
        "glmmTMB(F, d, poisson, ziformula = ~sex)",
    ),
    "binary": ({"formula": "yes ~ arm + visit + x", "family": "binomial"}, "glm(F, binomial, d)"),
}

SATTERTHWAITE, KENWARD_ROGER = "lmer.df = 'satterthwaite'", "lmer.df = 'kenward-roger'"
LINEAR = "method = 'Kenward-Roger', vcov = 'Kenward-Roger-Linear'"
#: By fit, calls of its methods, and the same on `m` in R.
CALLS = {
    "slopes": {
        "coef_table('satterthwaite')": "coefs(m)",
        "coef_table('kenward-roger')": "coefs(m, ddf = 'Kenward-Roger')",
        "anova(3, 'satterthwaite')": "anova(m, type = 3)",
        "anova(3, 'kenward-roger')": "anova(m, type = 3, ddf = 'Kenward-Roger')",
        "anova(2, 'kenward-roger')": "Anova(m, test.statistic = 'F')",
        "means(['arm', 'sex'], df='satterthwaite')": f"emmeans(m, ~ arm * sex, {SATTERTHWAITE})",
        "contrasts('arm', 'sex', df='kenward-roger')": f"pairs(emmeans(m, ~ arm | sex, {KENWARD_ROGER}))",
        "contrasts('arm * sex', df='satterthwaite')": f"pairs(emmeans(m, ~ arm * sex, {SATTERTHWAITE}))",
    },
    "ml": {
        "coef_table('satterthwaite')": "coefs(m)",
        "anova(3, 'satterthwaite')": "anova(m, type = 3)",
        "means('week', df='satterthwaite')": f"emmeans(m, ~ week, {SATTERTHWAITE})",
        "trends('arm', 'x', df='satterthwaite')": f"emtrends(m, ~ arm, 'x', {SATTERTHWAITE})",
        "contrasts('arm', var='x', df='satterthwaite')": f"pairs(emtrends(m, ~ arm, 'x', {SATTERTHWAITE}))",
    },
    "crossed": {
        "coef_table('kenward-roger')": "coefs(m, ddf = 'Kenward-Roger')",
        "anova(3, 'satterthwaite')": "anova(m, type = 3)",
        "means('arm', df='satterthwaite')": f"emmeans(m, ~ arm, {SATTERTHWAITE})",
    },
    "singular": {
        "coef_table('satterthwaite')": "coefs(m)",
        "coef_table('kenward-roger')": "coefs(m, ddf = 'Kenward-Roger')",
    },
    "weighted": {
        "coef_table('satterthwaite')": "coefs(m)",
        "anova(3, 'satterthwaite')": "anova(m, type = 3)",
    },
    "logged": {
        "means('arm', type='response', df='satterthwaite')": "emmeans(m, ~ arm, type = 'response')",
        "means('x', at={'x': [0, 2]}, df='kenward-roger')": "emmeans(m, ~ x, at = list(x = c(0, 2)))",
        "anova(2, 'kenward-roger')": "head(Anova(m), -1)",
    },
    "mmrm": {
        "coef_table('satterthwaite')": "coefs(m)",
        "contrasts('arm', 'visit', df='satterthwaite')": "pairs(emmeans(m, ~ arm | visit))",
        "means('arm', weights='proportional', df='satterthwaite')": (
            "emmeans(m, ~ arm, weights = 'proportional')"
        ),
        "coef_table('kenward-roger')": f"coefs(mmrm(y ~ x + arm * visit + us(visit | id), d, {LINEAR}))",
    },
    "ar1": {
        "coef_table('satterthwaite')": "coefs(m)",
        "coef_table('kenward-roger')": f"coefs(mmrm(y ~ x + arm + ar1(visit | id), d, {LINEAR}))",
    },
    "counts": {
        "anova(2)": "Anova(m)",
        "anova(3)": "Anova(update(m, contrasts = list(arm = contr.sum, sex = contr.sum)), type = 3)[-1, ]",
        "means('arm', type='response')": "emmeans(m, ~ arm, type = 'response')",
        "means('sex', 'x', at={'x': [0, 1.5], 'hours': 1, 'arm': ['none', 'low']})": (
            "emmeans(m, ~ sex | x, at = list(x = c(0, 1.5), hours = 1, arm = c('none', 'low')))"
        ),
        "contrasts('arm', 'sex', type='response')": "pairs(emmeans(m, ~ arm | sex, type = 'response'))",
        "contrasts('old')": "pairs(emmeans(m, ~ old))",
    },
    "zeros": {
        "means('arm', type='response')": "emmeans(m, ~ arm, type = 'response')",
        "means('sex', component='zi', type='response')": (
            "emmeans(m, ~ sex, component = 'zi', type = 'response')"
        ),
    },
    "binary": {
        **{
            f"contrasts('visit', adjust='{name}')": f"pairs(emmeans(m, ~ visit), adjust = '{name}')"
            for name in ("holm", "bonferroni", "sidak", "scheffe", "hochberg", "fdr", "none")
        },
        "contrasts('arm', method='revpairwise', type='response')": (
            "pairs(emmeans(m, ~ arm, type = 'response'), reverse = TRUE)"
        ),
        "contrasts('visit', method='revpairwise')": "pairs(emmeans(m, ~ visit), reverse = TRUE)",
        "contrasts('arm', control='none')": (
            "contrast(emmeans(m, ~ arm), 'trt.vs.ctrl', ref = 3, adjust = 'mvt')"
        ),
        "contrasts('arm', method='consecutive')": "contrast(emmeans(m, ~ arm), 'consec')",
        "contrasts('arm', method={'any': [0.5, 0.5, -1], 'dose': {'high': 1, 'low': -1}})": (
            "contrast(emmeans(m, ~ arm), list(any = c(0.5, 0.5, -1), dose = c(1, -1, 0)))"
        ),
        "coef_table(cluster=trial()['centre'])": "robust(glm(yes ~ arm + visit + x, binomial, d), d$centre)",
    },
}


@cache
def fitted(name):
    return tmb.glmm(data=trial(), quadrature=1, **FITS[name][0])


@cache
def recorded():
    return json.loads(RECORDED.read_text(encoding="utf-8"))
