"""What `glmm` needs to know about a distribution."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tmbpy.base.signatures import parameters_of
from tmbpy.compiler.dsl.model import Sources
from tmbpy.errors import model_error
from tmbpy.functions.table import Support, ends
from tmbpy.objective.layout import unknown_name
from tmbpy.regression.families.links import FAR, Range, find_link, mean_as
from tmbpy.regression.families.sums import add_up


@dataclass(frozen=True)
class Domain:
    """A support of the table of distributions, which for counts may begin at a `shift`."""

    support: Support
    wording: str
    shift: int = 0
    #: Whether it holds both of its ends.
    is_closed: bool = False

    @property
    def is_discrete(self) -> bool:
        return self.support is Support.counts

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the greatest ordinary number in it."""
        lower, upper = np.nan_to_num(ends(self.support))
        if self.is_closed:
            return lower, upper
        holds_lower = self.is_discrete or self.support is Support.zero_or_positive
        return lower + (self.shift if holds_lower else np.finfo(float).tiny), np.nextafter(upper, 0)

    def holds(self, y: np.ndarray) -> np.ndarray:
        lower, upper = ends(self.support)
        is_inside = ((y > lower + self.shift) & (y < upper)) | np.isin(y, self.ends)
        return is_inside & (y % 1 == 0) if self.is_discrete else is_inside


SUPPORTS = {
    "real": Domain(Support.line, "finite"),
    "positive": Domain(Support.positive, "above 0"),
    "nonnegative": Domain(Support.zero_or_positive, "0 or more"),
    "unit": Domain(Support.unit, "strictly between 0 and 1"),
    "closed unit": Domain(Support.unit, "from 0 to 1", is_closed=True),
    "counts": Domain(Support.counts, "a whole number from 0 up"),
    "positive counts": Domain(Support.counts, "a whole number from 1 up", 1),
}
MEAN_FORMS = ("mu", "log_mu", "logit_mu", "predictor")
#: A count is as good as never this many deviations below its mean, since its left tail is at most normal.
FAR_BELOW = 12


class Limit(NamedTuple):
    """At this value of a parameter a family becomes another, whose dispersion is this power of its own."""

    value: float
    family: str
    dispersion_power: float = 1


@dataclass(frozen=True, eq=False)
class Family:
    """A distribution for the response, given by its log density.

    Args:
        log_density: A function in the modelling language that gives a value for each row. It takes `y`; then
            the mean, in the form that the argument's name asks for (`mu`, `log_mu` or `logit_mu`); then
            `trials`, if `y` counts successes; then the positive parameter that `disp=` models, if there is
            one; and then any shape parameters, which start at their defaults. In place of the mean it may
            take `predictor`, a pair of the linear predictor and the name of a link for probabilities.
        link: The link that `glmm` uses unless it is given another.
        support: "real", "positive", "nonnegative", "unit", "closed unit", "counts" or "positive counts". If
            this leaves out 0, `zi=` gives a hurdle model.
        bounds: The lower and upper limits of shape parameters, by name.
        mean: The mean of `y` where it is not `mu`, in the modelling language. Like `variance` and `draw`, it
            takes `mu`, or else the `predictor`, and the arguments that follow it.
        variance: The variance of `y`, for Pearson residuals.
        draw: Draws of `y`, for simulation. Its first argument is a NumPy generator.
        cdf: P(Y ≤ y), for quantile residuals. Its first argument is `y`. A family of counts needs neither
            this nor `draw`, since its probabilities can be added up.
        expected_score: For `information="expected"` and `bias=`: the means of the log density's derivatives
            by μ and by the log dispersion. It takes `mu` and the arguments that follow, and then again those
            from which `y` is drawn.
        other_shapes: Starting values that are tried beside the defaults of the shape parameters, by name.
        multimodal: Whether the likelihood tends to have several maxima, so that a fit tries several starts.
        precision_power: If a row of precision weight w has its dispersion multiplied by a power of w, that
            power. The family then takes `precision_weights=` and `frequency_weights=`, but not `weights=`.
        limits: The families that this one becomes at a limit of a parameter, such as
            `{"size": (inf, "poisson")}`. The verdict names them, and `anova` takes them for nested. A
            third item gives the other's dispersion as a power of this one's.
        tails: For a density of `log_mu` or `logit_mu` that underflows: a function of `y` and `trials` that
            gives the powers of μ and of 1 - μ to which the density is proportional as these near 0.
        is_normal: Whether `y` is normal with the dispersion as its deviation, which `disp="~0"` needs.
    """

    log_density: Callable[..., Any]
    link: str = "identity"
    support: str = "real"
    _: KW_ONLY
    name: str = ""
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    mean: Callable[..., Any] | None = None
    variance: Callable[..., Any] | None = None
    draw: Callable[..., Any] | None = None
    cdf: Callable[..., Any] | None = None
    expected_score: Callable[..., Any] | None = None
    other_shapes: Mapping[str, float] = field(default_factory=dict)
    multimodal: bool = False
    precision_power: float | None = None
    limits: Mapping[str, tuple[Any, ...]] | None = None
    tails: Callable[..., Any] | None = None
    is_normal: bool = False
    #: The categories of an ordinal response.
    levels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", self.name or getattr(self.log_density, "__name__", "custom"))
        object.__setattr__(self, "_sources", Sources(self.log_density, self.mean))
        find_link(self.link)
        if self.support not in SUPPORTS:
            raise unknown_name(self.support, SUPPORTS, "support", "a support")
        if len(self.arguments) < 2 or self.mean_form not in MEAN_FORMS:
            raise model_error(TypeError, f"{self.name} must take y, and then mu, log_mu or logit_mu")
        if "trials" in self.arguments[3:]:
            raise model_error(TypeError, f"{self.name} must take trials as its third argument")
        if self.has_trials and self.mean:
            raise model_error(TypeError, f"{self.name} takes trials, so its mean must be mu for each trial")
        for argument in ("bounds", "other_shapes"):
            for name in getattr(self, argument).keys() - self.shapes.keys():
                raise unknown_name(name, self.shapes, argument, f"a shape parameter of {self.name}")
        if self.precision_power is not None and not self.dispersion:
            raise model_error(TypeError, f"{self.name} has no dispersion for precision_power to act on")
        if self.tails and self.mean_form in ("mu", "predictor"):
            raise model_error(TypeError, f"{self.name} has tails, so it must take log_mu or logit_mu")
        names = self.arguments[2 + self.has_trials :]
        for name in set(self.limits or ()) - set(names):
            raise unknown_name(name, names, "limits", f"a parameter of {self.name}")

    def __repr__(self) -> str:
        return f"<Family {self.name}({', '.join(self.arguments)}), {self.link} link>"

    @cached_property
    def arguments(self) -> list[str]:
        return list(parameters_of(self.log_density))

    @property
    def mean_form(self) -> str:
        return self.arguments[1]

    @property
    def has_trials(self) -> bool:
        return "trials" in self.arguments

    @property
    def dispersion(self) -> str | None:
        """The name of the parameter that `disp=` models."""
        return next(iter(self.arguments[2 + self.has_trials :]), None)

    @cached_property
    def shapes(self) -> dict[str, Range]:
        return {name: Range(*self.bounds.get(name, ())) for name in self.arguments[3 + self.has_trials :]}

    @property
    def limiting(self) -> dict[str, Limit]:
        return {name: Limit(*each) for name, each in (self.limits or {}).items()}

    @property
    def domain(self) -> Domain:
        return SUPPORTS[self.support]

    @cached_property
    def holds_zero(self) -> bool:
        return bool(self.domain.ends[0] <= 0)

    def probability_up_to(self, y: np.ndarray, mean: Any, *others: Any) -> np.ndarray:
        """P(Y ≤ y), also below the support."""
        least = self.domain.ends[0]
        if self.cdf:
            return np.where(y < least, 0, self.cdf(np.maximum(y, least), mean, *others)).clip(0, 1)
        return self._added_up("cdf", "Quantile residuals", y, np.inf, mean, others)[1].clip(0, 1)

    def draws(self, rng: np.random.Generator, mean: Any, *others: Any) -> np.ndarray:
        if self.draw:
            return np.asarray(self.draw(rng, mean, *others), dtype=float).clip(*self.domain.ends)
        last = others[0] if self.has_trials else np.inf
        return self._added_up("draw", "Simulations", last, rng.random(np.shape(mean)), mean, others)[0]

    def lacks(self, name: str, purpose: str) -> Exception:
        return model_error(ValueError, f"{purpose} need Family(..., {name}=), which {self.name} lacks")

    def _added_up(
        self, name: str, purpose: str, last: Any, goal: Any, mu: np.ndarray, others: Sequence[Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        if not self.domain.is_discrete or self.mean_form == "predictor":
            raise self.lacks(name, purpose)
        first = np.full(mu.shape, self.domain.ends[0])
        if self.variance and not self.has_trials:
            centre = self.mean(mu, *others) if self.mean else mu
            first = np.fmax(first, np.floor(centre - FAR_BELOW * np.sqrt(self.variance(mu, *others))))
        with np.errstate(divide="ignore"):
            mean = mean_as(self.mean_form, "identity", mu)
        given = [mean.clip(-FAR, FAR) if self.tails else mean, *others]

        def log_mass(counts: np.ndarray, rows: np.ndarray) -> np.ndarray:
            return self.log_density(counts, *(each[rows] if np.ndim(each) else each for each in given))

        return add_up(log_mass, first, last, goal)

    def shape_start(self, y: np.ndarray, weights: np.ndarray, link: str) -> np.ndarray:
        """Unbounded, as the model takes them."""
        given, start = parameters_of(self.log_density) if self.shapes else {}, np.zeros(len(self.shapes))
        for k, (name, each) in enumerate(self.shapes.items()):
            if (default := given[name].default) is not inspect.Parameter.empty:
                if not each.lower < default < each.upper:
                    raise model_error(
                        ValueError, f"{name} must start strictly between {each.lower} and {each.upper}"
                    )
                start[k] = each.place(default)
        return start
