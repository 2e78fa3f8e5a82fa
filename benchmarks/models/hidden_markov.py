"""Gamma-emission hidden Markov model by the forward recursion; no random effects."""

import numpy as np

import tmbpy as tmb


@tmb.model
def hidden_markov(y, log_mean, log_shape, logit_move):
    mean, shape = np.exp(log_mean), np.exp(log_shape)
    states = len(mean)
    P = np.eye(states)
    P[P == 0] = np.exp(logit_move)
    P /= P.sum(axis=1, keepdims=True)

    scale = mean / shape
    belief = np.full(states, 1 / states)
    nll = 0
    for observation in y:
        belief = belief @ P * tmb.dgamma(observation, shape, scale=scale)
        total = belief.sum()
        nll -= np.log(total)
        belief /= total
    tmb.adreport(mean=mean)
    return nll
