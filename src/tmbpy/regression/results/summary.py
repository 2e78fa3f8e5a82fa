"""The paragraphs of a fit's summary, laid out like glmmTMB's."""

from collections.abc import Iterable, Iterator
from html import escape
from textwrap import fill
from typing import Any

import pandas as pd

from tmbpy.objective.layout import listed
from tmbpy.regression.model.design import Design


class Summary(str):
    """Text that a prompt or a notebook shows as it is."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(self)}</pre>"


def paragraphs(fit: Any) -> Iterator[str]:
    """Of a `Glmm`, from its public members."""
    design: Design = fit.design
    titles = {"cond": "Formula", "zi": "Zero inflation", "disp": "Dispersion"}
    lines = {"Family": f"{design.family.name} ({design.link})"}
    lines |= {titles[part]: formula for part, formula in design.notable_formulas.items()}
    lines["Method"] = "REML" if fit.reml else "maximum likelihood"
    options = design.options
    lines["Method"] += f", bias-{options.bias}" * bool(options.bias) + ", with priors" * bool(options.priors)
    lines["Method"] += "; errors from the expected information" * (options.information == "expected")
    if options.priors:
        lines["Priors"] = listed([f"{name} ~ {text}" for name, text in options.priors.items()], 6)
    yield "\n".join(f"{name + ':':<16}{text}" for name, text in lines.items())

    figures = {"AIC": fit.aic, "BIC": fit.bic, "logLik": fit.loglik, "-2*log(L)": -2 * fit.loglik}
    row = {name: f"{value:.1f}" for name, value in figures.items()} | {"df.resid": str(fit.nobs - fit.df)}
    yield pd.DataFrame([row]).to_string(index=False, col_space=9)
    if design.terms:
        yield _random_effects(design, fit.variance_components["estimate"])
    yield _counts(design)
    if values := [f"{name} {value:.5g}" for name, value in fit.family_parameters["estimate"].items()]:
        yield f"Parameters of the {design.family.name} family: {', '.join(values)}"

    tables = {"Conditional model": fit.coef, "Zero-inflation model": fit.zi_coef}
    if "disp" in design.notable_formulas:
        tables[f"Dispersion model ({options.disp_link} {design.family.dispersion})"] = fit.disp_coef
    formats: dict[str, Any] = {"Estimate": "{:.6g}".format, "Std. Error": "{:.4g}".format}
    formats |= {"z value": "{:.3f}".format, "Pr(>|z|)": lambda p: "< 2e-16" if p < 2e-16 else f"{p:.3g}"}
    for title, table in tables.items():
        if len(table):
            shown = table.set_axis(list(formats), axis=1).to_string(formatters=formats, col_space=10)
            yield f"{title}:\n{shown}"
    yield from (fill(note, 100) for note in _notes(design, fit.singular_terms, fit.message))


def _random_effects(design: Design, estimates: Iterable[float]) -> str:
    values, rows = iter(estimates), []
    for term in design.terms:
        deviations = [next(values) for _ in term.spreads]
        shown = [(each.effect, each.shown(next(values))) for each in term.correlations]
        for j, ((name, *_), sd) in enumerate(zip(term.spreads, deviations, strict=True)):
            correlations = " ".join(text for effect, text in shown if effect == j)
            rows.append(["" if j else term.group, name, f"{sd**2:.4g}", f"{sd:.4g}", correlations])
    rows.insert(0, ["Groups", "Name", "Variance", "Std.Dev.", " Corr" * any(row[-1] for row in rows)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        ["Random effects:", *(" " + " ".join(map(str.ljust, row, widths)).rstrip() for row in rows)]
    )


def _counts(design: Design) -> str:
    text = f"Number of obs: {design.rows.positions.size}"
    reasons = {"with missing values": design.missing_rows, "of weight 0": design.weightless_rows}
    for why, dropped in reasons.items():
        if dropped:
            text += f" ({dropped} row{'s' * (dropped > 1)} {why} dropped)"
    groups = dict.fromkeys(f"{term.group}, {term.group_count}" for term in design.terms)
    return f"{text}, groups: {'; '.join(groups)}" if groups else text


def _notes(design: Design, singular: list[str], message: str) -> Iterator[str]:
    for part in design.parts.values():
        if names := [part.columns.names[k] for k in part.span.dropped]:
            yield f"Left out of {part.formula!r}, which is rank-deficient: {listed(names)}."
    if singular:
        yield f"Singular fit for {listed(singular)}: a deviation is 0, or a correlation is at its limit."
    if message != "Converged.":
        yield message
