"""`sample`: the No-U-Turn sampler, through nutpie."""

import atexit
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from math import isfinite
from threading import Event
from typing import Any

import numpy as np

from tmbpy.base.forks import at_fork
from tmbpy.errors import model_error
from tmbpy.inference.sampling.posterior import Chain, Posterior, Priors
from tmbpy.inference.sampling.runaway import require_no_strays, require_proper
from tmbpy.inference.uncertainty.reported import DrawnReports
from tmbpy.objective import Objective, require_objective
from tmbpy.objective.layout import Layout, listed
from tmbpy.objective.recording import default_threads

#: The split R-hat above which chains have not mixed.
MIXED = 1.1
#: How often the caller's thread looks for an error in a chain.
POLL_SECONDS = 0.1
#: How long the end of Python waits for chains to finish their step.
EXIT_SECONDS = 10
START_CUT = 4  # a chain that would start where the model is undefined comes this much nearer the centre

#: For each run under way, the sign of its end, and the list in which an error ends it.
_running: dict[Event, list[BaseException]] = {}
_is_ending = False


class SamplingWarning(UserWarning):
    """The draws may not follow the posterior."""


def sample(
    obj: Objective,
    chains: int = 4,
    draws: int = 1000,
    tune: int = 1000,
    laplace: bool = False,
    lower: Any = None,
    upper: Any = None,
    seed: Any = None,
    *,
    priors: Priors = None,
    reports: bool = True,
    cores: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Any:
    """Draws from the density exp(−objective), as ArviZ data by parameter name. Needs nutpie.

    Priors are flat, apart from those in the model and in `priors`. It refuses if that lets a chain run away.
    Chains start and take their scales from the last fit, if there is one.

    Args:
        laplace: Whether to sample the fixed effects alone, with the random effects integrated out. Those are
            then drawn from their normal approximation, given each draw.
        lower: A number or a vector for the fixed effects, or a dict by name or label.
        upper: Likewise.
        seed: As for `numpy.random.default_rng`.
        priors: The mean and sd of normal priors, for fixed effects by name or label.
        reports: Whether to add what the model reports at each draw.
        cores: How many chains run at once. The draws do not depend on it.
        options: For `nutpie.sample`, such as `target_accept` and `maxdepth`.
    """
    require_objective(obj, "sample")
    try:
        import nutpie
        from nutpie.compiled_pyfunc import from_pyfunc
    except ImportError as error:
        raise ImportError("sample needs nutpie: pip install 'tmbpy[mcmc]'") from error
    if min(chains, draws, tune, 1 if cores is None else cores) < 1:
        raise ValueError("chains, draws, tune and cores must be positive")
    cores = min(chains, cores or default_threads())
    posterior = Posterior(obj, laplace, lower, upper, priors, max(1, default_threads() // cores))
    layout, size = posterior.obj.layout, posterior.sampled.size
    shapes = {name: b.values.shape for name, b in layout.blocks.items() if (b.positions >= 0).any()}
    if reserved := [name for name in shapes if name in ("chain", "draw")]:
        raise model_error(ValueError, f"ArviZ keeps the name {listed(reserved)} for itself")
    if not isfinite(Chain(posterior).log_density(np.zeros(size))[0]):
        raise model_error(ValueError, "The objective is not finite where the chains would start")

    require_proper(posterior)
    added = DrawnReports(posterior.obj, posterior.start, reports).shapes
    shapes |= {name: shape for name, shape in added.items() if name not in ("chain", "draw") and all(shape)}

    # An exception would bring down nutpie's thread. It waits here, and the chains see impossible points.
    errors: list[BaseException] = []
    walkers: list[Chain] = []

    def guarded(function: Callable[[np.ndarray], Any], fallback: Any) -> Callable[[np.ndarray], Any]:
        def call(z: np.ndarray) -> Any:
            try:
                return fallback if errors else function(z)
            except BaseException as error:
                errors.append(error)
                return fallback

        return call

    def by_name(x: np.ndarray, at_draw: DrawnReports) -> dict[str, np.ndarray]:
        arrays = layout.unpack(x) | at_draw(x)
        return {name: np.array(arrays[name], order="C") for name in shapes}

    def make_density() -> Any:
        walkers.append(chain := Chain(posterior))
        return guarded(chain.log_density, (-np.inf, np.zeros(size)))

    def make_expansion(*_: int) -> Any:
        chain, at_draw = Chain(posterior), DrawnReports(posterior.obj, posterior.start, reports)
        return guarded(lambda z: by_name(chain.parameters(z), at_draw), by_name(posterior.start, at_draw))

    def first_point(seed: int) -> np.ndarray:
        if errors:
            return np.zeros(size)
        density, z = make_density(), np.random.default_rng(seed).uniform(-1, 1, size)
        while z.any() and not isfinite(density(z)[0]):
            z /= START_CUT
        return z

    variables = [np.dtype(float)] * len(shapes), list(shapes.values()), list(shapes)
    model = from_pyfunc(size, make_density, make_expansion, *variables, make_initial_point_fn=first_point)
    counts = {"chains": chains, "draws": draws, "tune": tune, "cores": cores}
    seed = int(np.random.default_rng(seed).integers(2**63))
    options = {"save_warmup": False, **options}
    with _ending_with_python(errors):
        sampler = nutpie.sample(model, **counts, seed=seed, progress_bar=progress, blocking=False, **options)
        result = _wait_for(sampler, errors)

    fixed = [name for name in shapes if name in posterior.obj.fixed.blocks]
    require_no_strays(posterior, _fixed_effects(posterior.obj.fixed, result, fixed))
    raised = next((each.error for each in walkers if each.error), None)
    if raised and result.sample_stats["diverging"].any():
        advice = "If the model is not meant to go there, give bounds with lower= and upper=."
        raise model_error(
            ValueError, f"The model raised an error at a point that a chain tried: {raised}\n{advice}"
        )
    _warn_of_doubts(result, fixed)
    return result


def _wait_for(sampler: Any, errors: list[BaseException]) -> Any:
    """nutpie's own wait would swallow Ctrl-C, and return the draws so far as if they were all."""
    try:
        while not errors:
            with suppress(TimeoutError):
                result = sampler.wait(timeout=POLL_SECONDS)
                if not errors:
                    return result
    except BaseException as error:
        errors.append(error)  # which also ends the steps under way
    with suppress(Exception):  # it may have ended already
        sampler.cancel()
    raise errors[0]


@contextmanager
def _ending_with_python(errors: list[BaseException]) -> Iterator[None]:
    _running[ended := Event()] = errors
    try:
        if _is_ending:
            raise SystemExit  # which ends a thread without a word
        yield
    finally:
        _running.pop(ended, None)
        ended.set()


@atexit.register
def _end_all() -> None:
    """The chains of a daemon thread would crash the process, by calling a Python that has gone."""
    global _is_ending
    _is_ending = True
    for ended, errors in _running.copy().items():
        errors.append(SystemExit())
        ended.wait(EXIT_SECONDS)


at_fork(after_in_child=_running.clear)


def _fixed_effects(layout: Layout, result: Any, names: list[str]) -> np.ndarray:
    """A row for each draw of each chain."""
    count = result.posterior.sizes["chain"] * result.posterior.sizes["draw"]
    thetas = np.empty((count, layout.size))
    for name in names:
        values, positions = result.posterior[name].to_numpy(), layout.blocks[name].positions
        thetas[:, positions[positions >= 0]] = values.reshape(count, -1, order="F")[:, positions >= 0]
    return thetas


def _warn_of_doubts(result: Any, fixed: list[str]) -> None:
    doubts = []
    if diverged := int(result.sample_stats["diverging"].sum()):
        doubts.append(f"{diverged} draws diverged.")
    if unmixed := [name for name in fixed if _has_not_mixed(result.posterior[name].to_numpy())]:
        doubts.append(f"The chains have not mixed in {listed(unmixed)}.")
    if doubts:
        advice = "Try a higher target_accept, bounds where the model is undefined, or laplace=True."
        warnings.warn(" ".join([*doubts, advice]), SamplingWarning, stacklevel=3)


def _has_not_mixed(values: np.ndarray) -> bool:
    if (half := values.shape[1] // 2) < 2:
        return False
    halves = np.concatenate([values[:, :half], values[:, -half:]])
    halves = halves - halves[:1, :1]  # so that an entry that map fixes is exactly 0
    within, between = halves.var(axis=1, ddof=1).mean(axis=0), halves.mean(axis=1).var(axis=0, ddof=1)
    return bool(np.any((half - 1) / half * within + between > MIXED**2 * within))
