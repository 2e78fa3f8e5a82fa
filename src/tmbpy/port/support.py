"""Functions of TMB that the language lacks or defines otherwise. A port gets the text of those it needs."""

# mypy: disable-error-code=no-untyped-def

import numpy as np
from scipy import sparse

import tmbpy as tmb


def dbinom_robust(k, size, logit_p, log=False):
    """As in TMB, which leaves out the binomial coefficient where the size is at most 1."""
    surplus = np.where(size > 1, 0, tmb.lchoose(size, k))
    density = tmb.dbinom_robust(k, size, logit_p, log=True) - surplus
    return density if log else np.exp(density)


def dmultinom(x, p, log=False):
    """As in TMB, which does not scale `p` to a sum of 1."""
    terms = np.where(x == 0, 0, x * np.log(p)) - tmb.lfactorial(x)
    density = tmb.lfactorial(x.sum()) + terms.sum()
    return density if log else np.exp(density)


def split(x, group):
    """The elements of `x` in each group."""
    return np.split(x[np.argsort(group, kind="stable")], np.cumsum(np.bincount(group))[:-1])


def assembled(entries, shape):
    """The sparse matrix of a dict from (row, column) to value."""
    rows, columns = np.array(list(entries), dtype=int).reshape(-1, 2).T
    return sparse.csc_array((np.array(list(entries.values())), (rows, columns)), shape=shape)


def Q_spde(spde, kappa):
    """The precision of a Matérn field on a mesh."""
    M0, M1, M2 = [sparse.csc_array(spde[name]) for name in ("M0", "M1", "M2")]
    return kappa**4 * M0 + 2 * kappa**2 * M1 + M2


def Q_spde_aniso(spde, kappa, H):
    """The precision of a Matérn field on a mesh, with the anisotropy `H`."""
    corners, area = tmb.as_matrix(spde["TV"], int), tmb.as_vector(spde["Tri_Area"])
    edges = np.stack([tmb.as_matrix(spde[name]) for name in ("E0", "E1", "E2")], axis=1)
    G0, G0_inv = sparse.csc_array(spde["G0"]), sparse.csc_array(spde["G0_inv"])
    pairs = np.repeat(corners, 3, axis=1).ravel(), np.tile(corners, (1, 3)).ravel()

    def stiffness(a, b):
        entries = edges[:, :, None, a] * edges[:, None, :, b] / (4 * area[:, None, None])
        return sparse.csc_array((entries.ravel(), pairs), shape=G0.shape)

    G1 = H[1, 1] * stiffness(0, 0) - H[0, 1] * stiffness(0, 1)
    G1 = G1 - H[1, 0] * stiffness(1, 0) + H[0, 0] * stiffness(1, 1)
    return kappa**4 * G0 + 2 * kappa**2 * G1 + G1 @ G0_inv @ G1
