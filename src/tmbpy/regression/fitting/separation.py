"""Separation: the likelihood rises for ever, since some rows can be fitted perfectly at no cost to the rest.

A row at an end of the response's range gains as its predictor runs one way, and any other row loses either
way. So this is a property of the design alone, the same under every link.
"""

import numpy as np

from tmbpy.functions import invlogit
from tmbpy.objective.layout import listed
from tmbpy.regression.families.links import MEANS, PROBABILITIES
from tmbpy.regression.formula.rank import relations
from tmbpy.regression.model.design import PARAMETERS, Design

#: A fit that has come to rest under separation has means within this of their limits.
AT_LIMIT = 1e-5
#: In orthonormal coordinates, less than this is rounding.
ROUNDING = 1e-9
#: The share of the largest singular value below which the columns have no direction, and that of the largest
#: change in the predictor below which a coefficient takes no part in it.
NO_DIRECTION, NO_PART = 1e-13, 1e-6
#: In a sum of many rows, the share of their multiples that adds to the rounding.
ACCUMULATED = 1e-3
#: For each column, the steps that non-negative least squares may take.
MOST_STEPS = 100


def is_suspect(design: Design, eta: dict[str, np.ndarray]) -> bool:
    """Whether the predictors of a converged fit are far enough out for separation to be possible."""
    weights, mean = design.response.weights, np.abs(MEANS[design.link](eta["cond"]))
    gaps = [mean / max(mean.max(), 1), 1 - mean if design.link in PROBABILITIES else 1.0]
    if "zi" in eta:
        gaps.append(invlogit(-np.abs(eta["zi"])))
    return any((each * weights.clip(max=1) < AT_LIMIT).any() for each in gaps)


def reached_edge(design: Design, eta: np.ndarray) -> str:
    """A sentence on means that a link has let run to an end of their range, or nothing."""
    mean = MEANS[design.link](eta)
    gaps = np.minimum(mean / mean.max(), 1 - mean if design.family.link == "logit" else 1)
    if not design.may_overstep or gaps.min() > AT_LIMIT:
        return ""
    return (
        f"The mean of {design.response_name} runs to an end of its range, which under the {design.link} "
        f"link is an edge where standard errors do not apply. {under_own_link(design)}"
    )


def under_own_link(design: Design) -> str:
    link = design.family.link
    separation = separated_coefficients(design, "cond", link)
    return f"The {link} link has no edge" + (f", and would show this: {separation}" if separation else ".")


def separated_parts(design: Design) -> str:
    found = (separated_coefficients(design, part, design.link) for part in design.parts if part != "disp")
    return " ".join(filter(None, found))


def separated_coefficients(design: Design, part: str, link: str) -> str:
    """A sentence on the coefficients of a predictor that are infinite, or nothing if none is."""
    pulls = _pulls(design, part, link)
    is_used = ~np.isnan(pulls)
    X, names, owners = _unbounded(design, part)
    if not (pulls[is_used].any() and names):
        return ""
    X, pulls = np.broadcast_to(X, (pulls.size, X.shape[1]))[is_used], pulls[is_used]
    direction, count = _separate(X, pulls)
    if not count:
        return ""
    # Where there is room, any term may join in. Name just those without which fewer rows are separated.
    is_needed = np.ones(owners.size, dtype=bool)
    for owner in reversed(dict.fromkeys(owners)):
        fewer = is_needed & (owners != owner)
        if owner != "(Intercept)" and fewer.any() and (found := _separate(X[:, fewer], pulls))[1] == count:
            is_needed, direction = fewer, np.zeros(owners.size)
            direction[fewer] = found[0]
    sizes, prefix = np.abs(direction) * np.abs(X).max(axis=0), f"{part}: " * (part != "cond")
    limits = [
        f"{prefix}{name} → {'+inf' if value > 0 else '-inf'}"
        for name, value, size in zip(names, direction, sizes, strict=True)
        if size > NO_PART * sizes.max()
    ]
    if part == "zi" and not (design.response.y == 0).any():
        reason = f"{design.response_name} is never 0, so zi= has nothing to explain"
    else:
        what = f"whether {design.response_name} is 0" if part == "zi" else design.response_name
        reason = f"{what} is predicted perfectly in {count} row{'s' * (count > 1)}"
    return (
        f"Separation: {reason}. Running to infinity: the likelihood keeps rising as {listed(limits)}, "
        "so these have no finite estimate. Merge the levels concerned, leave out their rows or the term, "
        "or give them priors=."
    )


def _unbounded(design: Design, part: str) -> tuple[np.ndarray, list[str], np.ndarray]:
    """The columns along which neither a map nor a prior holds the predictor, with their names and terms."""
    X, names, options, own = design.rows.X[part], design.names(part), design.options, design.parts[part]
    owners = np.array(own.columns.owners)[own.span.kept]
    if options.codes or options.priors:
        ties, first = options.ties(PARAMETERS[part], len(names)), options.free(PARAMETERS[part], len(names))
        has_prior = np.array([f"{part}: " * (part != "cond") + name in options.priors for name in names])
        is_open = has_prior @ ties == 0
        X, names, owners = X @ ties[:, is_open], [names[k] for k in first[is_open]], owners[first[is_open]]
    if design.family.levels and "psi" not in options.codes:
        X, names, owners = (
            np.c_[-np.ones(len(X)), X],
            ["the thresholds", *names],
            np.r_[["(Intercept)"], owners],
        )
    return X, names, owners


def separated_groups(design: Design) -> str:
    """A sentence on a random intercept whose groups each have only successes or only failures, or nothing."""
    trials = design.response.trials
    if trials is None or "zi" in design.parts or design.link not in PROBABILITIES:
        return ""
    pulls = _pulls(design, "cond", design.link)
    if not pulls.all() or pulls.min() == pulls.max():
        return ""
    for position, term in enumerate(design.terms):
        if term.part == "cond" and term.names[0] == "(Intercept)":
            cells = design.rows.placements[position].cells
            sizes = np.bincount(cells, trials)
            if sizes.max() > 1 and (np.abs(np.bincount(cells, pulls * trials)) == sizes).all():
                return (
                    f"Separation: {design.response_name} never varies within a level of {term.group}. "
                    "Running to infinity: the exact likelihood keeps rising as "
                    f"sd((Intercept) | {term.group}) → +inf, so it has no finite estimate. "
                    f"Fit one row for each level of {term.group} instead."
                )
    return ""


def _pulls(design: Design, part: str, link: str) -> np.ndarray:
    """The way, 1 or -1, in which each row gains for ever; 0 if there is none, and NaN if it takes no part."""
    family, y, trials = design.family, design.response.y, design.response.trials
    if part == "zi":
        return np.where(y == 0, 1.0, -1.0)
    # The ways of the predictor that take the mean to 0 and to 1.
    down = -1 if link in ("log", *PROBABILITIES) else int(link == "inverse")
    up = link in PROBABILITIES
    is_least = y <= (family.domain.ends[0] if family.domain.is_discrete else 0)
    most = len(family.levels) or family.domain.ends[1] if trials is None else trials
    is_most = (y == most) & (trials is not None or bool(family.levels) or family.domain.is_closed)
    pulls = np.where(is_least, down, 1.0 * up * is_most)
    return np.where((y == 0) & (not family.holds_zero), np.nan, pulls)


def _separate(X: np.ndarray, pulls: np.ndarray) -> tuple[np.ndarray, int]:
    """Coefficients that move as many rows as can be their own way, and no row otherwise; and that number."""
    sizes = np.linalg.norm(X, axis=0).clip(np.finfo(float).tiny)
    _, lengths, axes = np.linalg.svd(np.linalg.qr(X / sizes, mode="r"), full_matrices=False)
    is_direction = lengths > NO_DIRECTION * lengths[0]
    basis = axes[is_direction].T / lengths[is_direction] / sizes[:, None]
    if (pulls == 0).any():
        basis = basis @ relations(X[pulls == 0] @ basis, ROUNDING).T
    rows = (pulls[:, None] * (X @ basis))[pulls != 0]
    rows[np.linalg.norm(rows, axis=1) < ROUNDING] = 0
    rounding = ROUNDING * np.linalg.norm(rows, axis=1)
    direction, is_moved = np.zeros(basis.shape[1]), np.zeros(len(rows), dtype=bool)
    # Either positive multiples of the other rows sum to 0, or the shortest such sum is a direction (Stiemke).
    while rows[~is_moved].any():
        total = rows[~is_moved].sum(axis=0)
        multiples = _nonnegative_fit(rows.T, -total)
        step = total + multiples @ rows
        moves = rows @ step
        least = rounding * (np.linalg.norm(total) + ACCUMULATED * multiples.sum())
        if not (moves > least)[~is_moved].any() or (moves < -least).any():
            break
        direction, is_moved = direction + step / np.linalg.norm(step), is_moved | (moves > least)
    return basis @ direction, int(is_moved.sum())


def _nonnegative_fit(A: np.ndarray, b: np.ndarray) -> np.ndarray:
    from scipy.optimize import lsq_linear, nnls

    x, distance = nnls(A, b, maxiter=MOST_STEPS * (len(A) + 1))
    # SciPy 1.15's can stop short of the minimum, and then claims an exact fit.
    if distance == 0 and np.linalg.norm(A @ x - b) > ROUNDING * (np.linalg.norm(b) + x.sum()):
        return lsq_linear(A, b, (0, np.inf), method="bvls", tol=np.finfo(float).eps).x
    return x
