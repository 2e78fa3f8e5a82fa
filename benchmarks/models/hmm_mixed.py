"""Two-state hidden Markov model of step lengths, with each animal's own switching rates."""

import numpy as np

import tmbpy as tmb


@tmb.model
def hmm_mixed(step, log_mean, log_shape, logit_switch, log_sd, b):
    shape = np.exp(log_shape)
    scale = np.exp(log_mean) / shape
    nll = -tmb.dnorm(b, 0, np.exp(log_sd), log=True).sum()
    for track, effects in zip(step, b, strict=True):
        leave0, leave1 = tmb.invlogit(logit_switch + effects)
        P = np.array([[1 - leave0, leave0], [leave1, 1 - leave1]])
        belief = np.array([leave1, leave0]) / (leave0 + leave1)
        for length in track:
            weights = belief * tmb.dgamma(length, shape, scale=scale)
            total = weights.sum()
            nll -= np.log(total)
            belief = weights @ P / total
    return nll
