"""A fit as text, laid out like glmmTMB's summary."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING

import pandas as pd

from tmbpy.objective.layout import listed

if TYPE_CHECKING:
    from tmbpy.regression.results.result import Glmm


class Summary(str):
    """Text that a prompt or a notebook shows as it is."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(self)}</pre>"


def summarise(fit: Glmm) -> Summary:
    return Summary("\n\n".join(_paragraphs(fit)))


def _paragraphs(fit: Glmm) -> Iterator[str]:
    design = fit.design
    heading = {"Family": f"{design.family.name} ({design.link})", "Formula": design.formulas["cond"]}
    if "zi" in design.parts:
        heading["Zero inflation"] = design.formulas["zi"]
    if has_disp := "disp" in design.parts and not design.is_constant("disp"):
        heading["Dispersion"] = design.formulas["disp"]
    heading["Method"] = "REML" if fit.reml else "maximum likelihood"
    yield "\n".join(f"{name + ':':<16}{text}" for name, text in heading.items())

    figures = {"AIC": fit.aic, "BIC": fit.bic, "logLik": fit.loglik, "-2*log(L)": -2 * fit.loglik}
    row = {name: f"{value:.1f}" for name, value in figures.items()} | {"df.resid": str(fit.nobs - fit.df)}
    yield pd.DataFrame([row]).to_string(index=False, col_space=9)

    if design.terms:
        yield f"Random effects:\n{_random_effects(fit)}"
    counts = f"Number of obs: {fit.nobs}"
    missing = design.given_rows - fit.nobs - design.weightless_rows
    for dropped, why in ((missing, "with missing values"), (design.weightless_rows, "of weight 0")):
        if dropped:
            counts += f" ({dropped} row{'s' * (dropped > 1)} {why} dropped)"
    if groups := dict.fromkeys(f"{term.group}, {term.group_count}" for term in design.terms):
        counts += f", groups: {'; '.join(groups)}"
    yield counts

    if len(fit.family_parameters):
        values = [f"{name} {value:.5g}" for name, value in fit.family_parameters["estimate"].items()]
        yield f"Parameters of the {design.family.name} family: {', '.join(values)}"
    tables = {"Conditional model": fit.coef, "Zero-inflation model": fit.zi_coef}
    if has_disp:
        tables[f"Dispersion model (log {design.family.dispersion})"] = fit.disp_coef
    for title, table in tables.items():
        if len(table):
            yield f"{title}:\n{_coefficients(table)}"
    yield from (fill(note, 100) for note in _notes(fit))


def _random_effects(fit: Glmm) -> str:
    values, rows = iter(fit.variance_components["estimate"]), []
    for term in fit.design.terms:
        deviations = [next(values) for _ in term.names]
        for j, (name, sd) in enumerate(zip(term.names, deviations, strict=True)):
            correlations = " ".join(f"{next(values):5.2f}" for row, _ in term.pairs if row == j)
            if term.clock:
                correlations = f"{next(values):5.2f} at lag {term.clock.step:.6g}"
            rows.append(["" if j else term.group, name, f"{sd**2:.4g}", f"{sd:.4g}", correlations])
    rows.insert(0, ["Groups", "Name", "Variance", "Std.Dev.", " Corr" * any(row[-1] for row in rows)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(" " + " ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _coefficients(table: pd.DataFrame) -> str:
    formats = [
        "{:.6g}".format,
        "{:.4g}".format,
        "{:.3f}".format,
        lambda p: "< 2e-16" if p < 2e-16 else f"{p:.3g}",
    ]
    shown = table.set_axis(["Estimate", "Std. Error", "z value", "Pr(>|z|)"], axis=1)
    return shown.to_string(formatters=formats, col_space=10)


def _notes(fit: Glmm) -> Iterator[str]:
    design = fit.design
    for part, span in design.spans.items():
        if names := [design.columns[part].names[k] for k in span.dropped]:
            yield f"Left out of {design.formulas[part]!r}, which is rank-deficient: {listed(names)}."
    if singular := fit.singular_terms:
        yield f"Singular fit for {listed(singular)}: a deviation is 0, or a correlation is at its limit."
    if fit.message != "Converged.":
        yield fit.message
