"""Two common trends behind five series, by the Kalman filter. No random effects."""

import numpy as np

import tmbpy as tmb


@tmb.model
def kalman_filter(y, loadings, atanh_phi, log_sd):
    n, m = y.shape[1], len(atanh_phi)
    Z = np.zeros((n, m))
    Z.T[np.triu_indices(m, m=n)] = loadings
    T, H, Q = np.diag(np.tanh(atanh_phi)), np.diag(np.exp(2 * log_sd)), np.eye(m)

    a, P = np.zeros(m), np.eye(m)
    nll = 0
    for observation in y:
        v, F = observation - Z @ a, Z @ P @ Z.T + H
        F_inv = np.linalg.inv(F)
        K = P @ Z.T @ F_inv
        nll += (np.linalg.slogdet(F)[1] + v @ F_inv @ v + n * np.log(2 * np.pi)) / 2
        a = T @ (a + K @ v)
        P = T @ (P - K @ Z @ P) @ T.T + Q
    return nll
