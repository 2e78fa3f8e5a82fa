"""Writes the tables of this folder, for the manual's tutorials. None of them describes anything real."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp
from scipy.spatial.distance import cdist
from scipy.special import expit

import tmbpy as tmb


def trial(rng):
    """The drug lowers systolic pressure by 6 mmHg at week 12. Patients who do badly tend to leave."""
    weeks, effect = np.array([2, 4, 8, 12]), np.array([-2.5, -4, -5.5, -6])
    correlation = 0.45 + 0.55 * 0.8 ** abs(weeks[:, None] - weeks)
    rows = []
    for patient in range(1, 161):
        baseline, is_treated = round(rng.normal(155, 10)), patient % 2
        noise = [6, 7, 8, 9] * rng.multivariate_normal(np.zeros(4), correlation, method="cholesky")
        changes = -0.3 * weeks - 0.25 * (baseline - 155) + is_treated * effect + noise
        for week, change in zip(weeks, changes, strict=True):
            rows.append((patient, ["placebo", "drug"][is_treated], baseline, week, round(change, 1)))
            if rng.random() < expit(-1.8 + 0.25 * change):
                break
    return {"trial": pd.DataFrame(rows, columns=["patient", "arm", "baseline", "week", "change"])}


def stock(rng):
    """Fishing grows, depletes the stock and is cut back. The survey began late, and missed a year."""
    years, ages, M = np.arange(1995, 2025), np.arange(1, 7), 0.2
    weight, mature = (6 * (1 - np.exp(-0.3 * ages)) ** 3).round(2), expit(2 * (ages - 3)).round(2)
    effort = np.interp(years, [1995, 2006, 2011, 2017, 2024], [0.25, 0.8, 0.8, 0.3, 0.25])
    effort *= rng.lognormal(0, 0.08, len(years))
    selectivity = np.array([0.1, 0.4, 0.8, 1, 1, 1])
    N, rows, truth = 20000 * np.exp(-0.35 * (ages - 1)) * [1, 1, 1, 1, 1, 2.5], [], []
    for year, f in zip(years, effort, strict=True):
        Z = f * selectivity + M
        catch = f * selectivity / Z * -np.expm1(-Z) * N * rng.lognormal(0, 0.15, 6)
        survey = 0.01 * N * np.exp(-Z / 2) * rng.lognormal(0, 0.3, 6)
        survey[:] = survey if year >= 2000 and year != 2020 else np.nan
        rows += zip([year] * 6, ages, catch.round(), survey.round(2), weight, mature, strict=True)
        truth.append((year, round(N @ (weight * mature)), round(f, 3)))
        left = N * np.exp(-Z)
        N = np.r_[20000, left[:-2], left[-2:].sum()] * rng.lognormal(0, [0.45, *[0.1] * 5])
    return {
        "stock": pd.DataFrame(rows, columns=["year", "age", "catch", "survey", "weight", "mature"]),
        "stock_truth": pd.DataFrame(truth, columns=["year", "ssb", "F"]),
    }


def doses(rng):
    """Three tablets, 12 hours apart. The typical ka, V, Vmax and Km are 0.9, 30, 20 and 4."""

    def slope(t, amounts, V, Vmax):
        gut, blood = amounts
        return [-0.9 * gut, 0.9 * gut - Vmax * blood / (4 * V + blood)]

    rows = []
    for subject in range(1, 19):
        own, dose = [30, 20] * rng.lognormal(0, [0.2, 0.25]), [75, 150, 300][(subject - 1) // 6]
        samples = np.array([0.5, 2, 6, 11.5, 26, 30, 36]) + rng.uniform(-0.2, 0.2, 7)
        amounts, now = np.zeros(2), 0
        for time, given in sorted([(0, dose), (12, dose), (24, dose), *((t, 0) for t in samples.round(1))]):
            amounts = solve_ivp(slope, (now, time), amounts, args=own, rtol=1e-9, atol=1e-9).y[:, -1]
            amounts, now = amounts + np.array([given, 0]), time
            measured = np.nan if given else round(amounts[1] / own[0] * rng.lognormal(0, 0.12), 3)
            rows.append((subject, time, given, measured))
    return {"doses": pd.DataFrame(rows, columns=["subject", "time", "dose", "concentration"])}


def survey(rng):
    """A stock that declines by 12% a year, while the survey moves towards the depths that it likes best."""
    grid = pd.DataFrame(np.mgrid[2.5:120:5, 2.5:80:5].reshape(2, -1).T, columns=["east", "north"])
    distance = cdist(grid, grid) * np.sqrt(8) / 50
    root = np.linalg.cholesky(tmb.matern(distance, 1, 1))
    grid["depth"] = (50 + 1.3 * grid["east"] + 40 * np.sin(grid["north"] / 7)).round()
    lasting = 0.7 * root @ rng.normal(size=len(grid)) - ((grid["depth"] - 180) / 80) ** 2
    hauls, truth = [], []
    for k, year in enumerate(range(2019, 2025)):
        pattern = np.exp(lasting + 0.5 * root @ rng.normal(size=len(grid)))
        density = 200 * 0.88**k * pattern / pattern.mean()
        chance = np.exp(1.4 * (k - 2.5) * grid["east"] / 120)
        cells = rng.choice(len(grid), 110, replace=False, p=chance / chance.sum())
        swept = rng.uniform(0.03, 0.06, len(cells)).round(3)
        catch = tmb.rtweedie(swept * density[cells].to_numpy(), 1.5, 1.5, seed=rng).round(2)
        hauls.append(grid.iloc[cells].assign(year=year, swept=swept, catch=catch))
        truth.append((year, round(25 * density.sum() / 1000)))
    return {
        "hauls": pd.concat(hauls),
        "grid": grid,
        "hauls_truth": pd.DataFrame(truth, columns=["year", "biomass"]),
    }


if __name__ == "__main__":
    for simulate in (trial, stock, doses, survey):
        for name, table in simulate(np.random.default_rng(2)).items():
            table.to_csv(Path(__file__).with_name(f"{name}.csv"), index=False, float_format="%g")
