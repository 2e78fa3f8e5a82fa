"""A trend and a season, with gaps: Harvey's (1989) basic structural model, by the Kalman filter."""

import numpy as np
from scipy.linalg import block_diag

import tmbpy as tmb


def system(period):
    """The transition and the observation of the state (level, slope, seasons...)."""
    seasons = np.eye(period - 1, k=-1)
    seasons[0, :] = -1
    observation = np.zeros(period + 1)
    observation[[0, 2]] = 1
    return block_diag([[1, 1], [0, 1]], seasons), observation


@tmb.model
def kalman(y, log_level_sd, log_season_sd, log_noise_sd, period=4):
    T, Z = system(period)
    Q = np.zeros_like(T)
    Q[0, 0], Q[2, 2] = np.exp(2 * log_level_sd), np.exp(2 * log_season_sd)

    state, P = np.zeros(len(T)), 1e3 * np.identity(len(T))
    nll, levels = 0.0, []
    for observation in y:
        if not np.isnan(observation):
            innovation = observation - Z.dot(state)
            variance = Z @ P @ Z + np.exp(log_noise_sd) ** 2
            gain = P @ Z / variance
            state += gain * innovation
            P -= variance * np.outer(gain, gain)
            nll += 0.5 * (np.log(2 * np.pi * variance) + innovation**2 / variance)
        levels.append(state[0])
        state, P = T @ state, T @ P @ T.T + Q
    tmb.report(level=np.array(levels))
    return nll


TRUTH = {"log_level_sd": np.log(0.4), "log_season_sd": np.log(0.2), "log_noise_sd": np.log(0.5)}


def example(rng):
    T, Z = system(4)
    state, y = np.array([5, 0.1, 2, -1, 0.5]), np.empty(300)
    for t in range(len(y)):
        y[t] = Z @ state + rng.normal(0, 0.5)
        state = T @ state + rng.normal(0, [0.4, 0, 0.2, 0, 0])
    y[rng.random(len(y)) < 0.1] = np.nan
    return tmb.make_adfun(kalman, {"y": y}, dict.fromkeys(TRUTH, 0.0))


if __name__ == "__main__":
    obj = example(np.random.default_rng(1))
    tmb.fit(obj)
    print(tmb.sdreport(obj))
