"""Population pharmacokinetics: oral dose, saturable elimination, solved by Runge-Kutta for each subject."""

import numpy as np

import tmbpy as tmb


def runge_kutta(slope, y, h):
    k1 = slope(y)
    k2 = slope(y + h / 2 * k1)
    k3 = slope(y + h / 2 * k2)
    k4 = slope(y + h * k3)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


@tmb.model
def ode_mixed(conc, dose, steps, h, mu, log_km, log_sd, log_cv, b):
    ka, volume, vmax = np.exp(mu + b).T
    km = np.exp(log_km)

    def slope(y):
        gut, blood = y
        return np.array([-ka * gut, ka * gut - vmax * blood / (km * volume + blood)])

    nll = -tmb.dnorm(b, 0, np.exp(log_sd), log=True).sum()
    y = np.array([dose, np.zeros_like(dose)])
    for sample, count in zip(conc.T, steps, strict=True):
        for _ in range(count):
            y = runge_kutta(slope, y, h)
        nll -= tmb.dnorm(np.log(sample), np.log(y[1] / volume), np.exp(log_cv), log=True).sum()
    return nll
