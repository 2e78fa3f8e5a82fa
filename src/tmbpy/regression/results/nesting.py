"""Whether one model is a special case of another, judged by what their matrices span and not by names."""

from itertools import chain, product

import numpy as np

from tmbpy.regression.model.covariances import ROUNDING, probes, products
from tmbpy.regression.model.design import Design

#: A column that is within this share of its length of a span lies in it.
IN_SPAN = 1e-7
#: The share of an offset that is only rounding.
SAME_OFFSET = 1e-12
MODEST = 0.3  # coefficients of this size make the rows' variances differ, without any drowning the rest
WORDING = {"cond": "fixed effects", "zi": "zero inflation", "disp": "dispersion"}


class Aligned:
    """A design with its rows in an order that another's can share, whatever the orders of their tables."""

    def __init__(self, design: Design, other: Design) -> None:
        self.design, self.size, response = design, design.response.y.size, design.response
        shared = [design.hashes[name] for name in sorted(design.hashes.keys() & other.hashes.keys())]
        self.order = np.lexsort([*shared, response.weights, response.y])

    def columns(self, part: str) -> np.ndarray:
        X = self.design.rows.X[part] @ self.design.parts[part].span.basis
        if self.design.family.levels:  # whose thresholds are its intercept
            X = np.c_[np.ones(len(X)), X]
        return np.broadcast_to(X, (self.size, X.shape[1]))[self.order]

    def offset(self, part: str) -> np.ndarray:
        offset, scales = self.design.rows.offsets[part], self.design.response.scales
        if part == "disp" and scales is not None:
            offset = offset + np.log(scales)
        return np.broadcast_to(offset, self.size)[self.order]

    def terms(self, part: str) -> list[int]:
        return [k for k, term in enumerate(self.design.terms) if term.part == part]

    def covariances(self, position: int, vectors: np.ndarray) -> list[list[np.ndarray]]:
        found = products(self.design, position, vectors[np.argsort(self.order)])
        return [[each[self.order].ravel() for each in matrices] for matrices in found]


def why_not_nested(smaller: Design, larger: Design) -> str:
    """What the larger model cannot reproduce, even at a limit of its parameters. Empty if nothing."""
    small, large = Aligned(smaller, larger), Aligned(larger, smaller)
    ours, theirs = smaller.family, larger.family
    limit = next((each for each in theirs.limiting.values() if each.family == ours.name), None)
    if not (limit or (ours.log_density, ours.support) == (theirs.log_density, theirs.support)):
        return "family"
    if smaller.link != larger.link and (ours.mean_form == "predictor" or not _has_any_link(small)):
        return "link"
    if reason := _why_not_by_options(smaller, larger):
        return reason
    for part, wording in WORDING.items():
        if part == "disp" and larger.has_no_residual:
            continue
        if part not in smaller.parts or (part == "disp" and smaller.has_no_residual):
            # The larger loses this part as its intercept runs to infinity.
            if part in larger.parts and not spans(large.columns(part), np.ones((small.size, 1))):
                return wording
        elif part not in larger.parts or not spans(large.columns(part), small.columns(part)):
            return wording
        elif not has_offset(small, large, part, limit.dispersion_power if limit and part == "disp" else 1):
            return "offset or weights" if part == "disp" else "offset"
    return "" if all(_has_covariances(small, large, part) for part in WORDING) else "random effects"


def _why_not_by_options(smaller: Design, larger: Design) -> str:
    ours, theirs = smaller.options, larger.options
    if ours.priors or theirs.priors or ours.bias or theirs.bias:
        return "priors or bias adjustment"  # neither likelihood is then at its maximum
    if "disp" in smaller.notable_formulas and ours.disp_link != theirs.disp_link:
        return "link of the dispersion"
    for name, codes in theirs.codes.items():
        if not np.array_equal(ours.codes.get(name, ()), codes):
            return "map"
        if np.any((ours.start.get(name, 0) != theirs.start.get(name, 0)) & (codes < 0)):
            return "map"
    return ""


def has_offset(small: Aligned, large: Aligned, part: str, power: float = 1) -> bool:
    """Whether the larger's coefficients can make up the difference of the offsets."""
    ours, theirs = small.offset(part) / power, large.offset(part)
    is_same = np.allclose(ours, theirs, rtol=SAME_OFFSET, atol=0)
    return is_same or spans(large.columns(part), (ours - theirs)[:, None])


def spans(columns: np.ndarray, others: np.ndarray) -> bool:
    scaled = columns / np.linalg.norm(columns, axis=0).clip(np.finfo(float).tiny)
    rest = others - scaled @ np.linalg.lstsq(scaled, others, rcond=ROUNDING)[0]
    return bool((np.linalg.norm(rest, axis=0) <= IN_SPAN * np.linalg.norm(others, axis=0)).all())


def _has_any_link(small: Aligned) -> bool:
    """A model with a mean of its own for each kind of row is the same under every link."""
    X = small.columns("cond")
    is_plain = not (small.terms("cond") or small.offset("cond").any())
    return is_plain and len(np.unique(small.design.rows.X["cond"], axis=0)) == X.shape[1]


def _has_covariances(small: Aligned, large: Aligned, part: str) -> bool:
    vectors = probes([*small.design.terms, *large.design.terms], small.size)
    wanted = [each for k in small.terms(part) for each in small.covariances(k, vectors)[0]]
    offered = []
    if part == "cond" and large.design.has_no_residual and not small.design.has_no_residual:
        if small.terms("disp") or not small.design.has_gaussian_residual:
            return False
        X = small.columns("disp")
        arbitrary = MODEST * np.sin(np.arange(X.shape[1]) + 1)
        log_sd = small.offset("disp") + X @ arbitrary
        wanted.append((np.exp(2 * log_sd)[:, None] * vectors).ravel())
    elif part == "cond" and small.design.has_no_residual and large.design.has_plain_residual:
        offered.append(vectors.ravel())
    if not wanted:
        return True
    choices = product(*(large.covariances(k, vectors) for k in large.terms(part)))
    offers = (np.column_stack([np.zeros(vectors.size), *offered, *chain(*choice)]) for choice in choices)
    return any(spans(offer, np.column_stack(wanted)) for offer in offers)
