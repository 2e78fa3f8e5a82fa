"""`fit.sample`: draws by the formula's own names, with all that ArviZ's checks need."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tmbpy import inference
from tmbpy.errors import ModelError, model_error
from tmbpy.regression.checks.quantiles import whitened
from tmbpy.regression.model.control import priors_by_quantity
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import Design
from tmbpy.regression.model.prediction import simulate
from tmbpy.regression.model.quantities import quantities
from tmbpy.regression.results.weak_priors import Priors, complete_priors
from tmbpy.regression.uncertainty.effects import independent_sets
from tmbpy.regression.uncertainty.fitted import Fitted, quantity_values, row_likelihood
from tmbpy.regression.uncertainty.linear import why_not_linear

#: Of draws times rows. Two arrays of this size take 4 GB.
MOST_POINTWISE = 25 * 10**7
DRAWS = ("chain", "draw")


def sampling_priors(fit: Fitted, priors: Mapping[str, str] | None = None) -> pd.DataFrame:
    """The `prior` that `sample` gives each parameter, and its `source`: "given" or "default"."""
    return _priors(fit.design, priors).table


def sample(
    fit: Fitted,
    chains: int = 4,
    draws: int = 1000,
    tune: int = 1000,
    seed: Any = None,
    *,
    priors: Mapping[str, str] | None = None,
    laplace: bool | None = None,
    pointwise: bool = True,
    **options: Any,
) -> Any:
    """Draws from the posterior, as ArviZ data by the names that `confint` has. Needs nutpie.

    Args:
        priors: As for `glmm`, whose own they add to. `sampling_priors` shows the weak ones of the rest.
        laplace: Whether to integrate out the random effects, and then draw them from their normal
            approximation. By default only in a linear mixed model, where that is exact.
        pointwise: Whether to add `log_likelihood` and `posterior_predictive`, given the random effects.
        options: For `tmbpy.sample`, such as `cores`, `progress` and `target_accept`.
    """
    rng, design = np.random.default_rng(seed), fit.design
    if pointwise and chains * draws * design.response.y.size > MOST_POINTWISE:
        raise model_error(
            ValueError,
            "A log-likelihood for each row and draw would take over 4 GB. Give pointwise=False.",
        )
    chosen = _priors(design, priors)
    laplace = not why_not_linear(design) if laplace is None else laplace
    obj = replace(chosen.start, quadrature=fit._coordinates.quadrature if laplace else 1).objective()
    with suppress(ModelError):  # the chains can also do without the peak
        inference.fit(obj, progress=False)
    options = {"target_accept": 0.9} | options | {"reports": False}
    raw = inference.sample(obj, chains, draws, tune, laplace, seed=rng, priors=chosen.normals, **options)
    arrays = {name: each.to_numpy() for name, each in raw.posterior.items()}
    points = [
        chosen.start.at({name: each[k] for name, each in arrays.items()}) for k in np.ndindex(chains, draws)
    ]

    def stacked(values: Any) -> np.ndarray:
        return np.reshape(list(values), (chains, draws, -1))

    variables, coords = dict[str, Any](), {name: raw.posterior[name].to_numpy() for name in DRAWS}
    values = stacked(map(quantity_values, points))
    for k, each in enumerate(quantities(design)):
        if not (each.kind == "coefficients" and each.parameter == "beta_disp" and design.has_one_dispersion):
            variables[_unused(each.name, variables, coords)] = DRAWS, values[:, :, k]
    for name, dimension, labels, effects in _effects(design, stacked(map(Coordinates.effects, points))):
        if not np.array_equal(coords.get(dimension, ()), labels):
            coords[dimension := _unused(dimension, variables, coords)] = labels
        variables[_unused(name, variables, coords)] = (*DRAWS, dimension), effects
    text = "; ".join(f"{name} ~ {prior}" for name, prior in chosen.table["prior"].items())
    groups = {"posterior": (variables, coords, dict(raw.posterior.attrs) | {"priors": text})}

    name = _unused(design.response_name, DRAWS)
    row, rows = _unused("row", [name]), design.index.to_flat_index().to_numpy()
    groups["observed_data"] = {name: (row, design.response.y)}, {row: rows}, {}
    if pointwise:
        coords = {each: coords[each] for each in DRAWS}
        if design.family.draw or design.family.domain.is_discrete:
            predicted = stacked(simulate(each, rng, conditional=True) for each in points)
            groups["posterior_predictive"] = {name: ((*DRAWS, row), predicted)}, coords | {row: rows}, {}
        if design.has_no_residual:
            sets, row = independent_sets(chosen.start, without_smooths=True)[0], _unused("subject", [name])
            densities, rows = stacked(_of_subjects(each, sets) for each in points), np.arange(sets.max() + 1)
        else:
            densities = stacked(row_likelihood(each).values(each.predictors()) for each in points)
        groups["log_likelihood"] = {name: ((*DRAWS, row), densities)}, coords | {row: rows}, {}
    return _like(raw, groups)


def _priors(design: Design, more: Mapping[str, str] | None) -> Priors:
    priors = design.options.priors | priors_by_quantity(design, more)
    return complete_priors(replace(design, options=replace(design.options, priors=priors)))


def _effects(design: Design, b: np.ndarray) -> Iterator[tuple[str, str, Any, np.ndarray]]:
    """The name of each kind of random effect, its dimension with the labels along that, and its draws."""
    for term, _, own in design.rows.slots:
        if term.is_smooth:
            yield term.group, f"{term.group} column", term.names, b[:, :, own]
            continue
        levels = [*map(":".join, term.cells.iloc[:, : len(term.bar.groups)].to_numpy(dtype=object))]
        if len(set(levels)) < len(levels):
            labels = [
                f"{level} {each}".strip()
                for level, each in zip(np.repeat(levels, term.width), term.labels(), strict=True)
            ]
            yield term.title(term.names[0]), f"{term.title(term.names[0])} cell", labels, b[:, :, own]
        else:
            for k, name in enumerate(term.names):
                yield term.title(name), term.group, levels, b[:, :, own][:, :, k :: term.width]


def _of_subjects(point: Coordinates, sets: np.ndarray) -> np.ndarray:
    """Where a subject's rows are correlated residuals, only whole subjects can be left out."""
    residuals, deviations = whitened(point)
    return np.bincount(sets, -np.log(np.sqrt(2 * np.pi) * deviations) - residuals**2 / 2)


def _unused(name: str, *taken: Any) -> str:
    """A covariate may be called size, as the dispersion is, or chain."""
    return _unused(f"{name}_", *taken) if any(name in each for each in taken) else name


def _like(raw: Any, groups: dict[str, Any]) -> Any:
    """In the container that nutpie gives: InferenceData before ArviZ 1, and then a DataTree."""
    from xarray import Dataset

    sets = {name: Dataset(*parts) for name, parts in groups.items()}
    if hasattr(raw, "add_groups"):
        return type(raw)(**sets, sample_stats=raw.sample_stats)
    return type(raw).from_dict(sets | {"sample_stats": raw.sample_stats.to_dataset()})
