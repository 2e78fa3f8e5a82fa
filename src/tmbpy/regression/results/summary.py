"""The summary of a fit, laid out like glmmTMB's, as text and as a notebook's tables."""

from collections.abc import Iterable, Iterator
from html import escape
from textwrap import fill
from typing import Any, NamedTuple, Self

import pandas as pd

from tmbpy.objective.layout import listed
from tmbpy.regression.model.design import Design
from tmbpy.regression.results.refitting import response_levels

#: The heading and the format of each column of coefficients.
COLUMNS: dict[str, tuple[str, Any]] = {
    "estimate": ("Estimate", "{:.6g}".format),
    "std_error": ("Std. Error", "{:.4g}".format),
    "df": ("df", "{:.1f}".format),
    "z": ("z value", "{:.3f}".format),
    "statistic": ("t value", "{:.3f}".format),
    "p": ("Pr(>|z|)", lambda p: "< 2e-16" if p < 2e-16 else f"{p:.3g}"),
}


class Section(NamedTuple):
    text: str
    #: What a notebook shows in its place, if it is a table of texts.
    title: str = ""
    table: pd.DataFrame | None = None

    def html(self) -> str:
        if self.table is None:
            return f"<p>{escape(self.text)}</p>"
        has_labels, has_heads = (not isinstance(each, pd.RangeIndex) for each in self.table.axes)
        with pd.option_context("display.max_colwidth", None):
            table = self.table.to_html(index=has_labels, header=has_heads)
        return f"<p><strong>{escape(self.title)}</strong></p>" * bool(self.title) + table


class Summary(str):
    """Text that a prompt shows as it is, and a notebook as tables."""

    _html: str

    @classmethod
    def of(cls, parts: Iterable[Section]) -> Self:
        parts = list(parts)
        summary = cls("\n\n".join(each.text for each in parts))
        summary._html = f"<div>{''.join(each.html() for each in parts)}</div>"
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def sections(fit: Any, coefficients: pd.DataFrame) -> Iterator[Section]:
    """Of a `Glmm`, from its public members."""
    design: Design = fit.design
    titles = {"cond": "Formula", "zi": "Zero inflation", "disp": "Dispersion"}
    lines = {"Family": f"{design.family.name} ({design.link})"}
    lines |= {titles[part]: formula for part, formula in design.notable_formulas.items()}
    if design.family.has_trials:
        lines["Success"] = _success(design)
    elif levels := response_levels(design):
        lines["Categories"] = " < ".join(levels)
    lines["Method"] = "REML" if fit.reml else "maximum likelihood"
    options = design.options
    lines["Method"] += f", bias-{options.bias}" * bool(options.bias) + ", with priors" * bool(options.priors)
    lines["Method"] += f", by adaptive quadrature with {fit.quadrature} nodes" * (fit.quadrature > 1)
    lines["Method"] += "; errors from the expected information" * (options.information == "expected")
    if options.priors:
        lines["Priors"] = listed([f"{name} ~ {text}" for name, text in options.priors.items()], 6)
    text = "\n".join(f"{name + ':':<16}{text}" for name, text in lines.items())
    yield Section(text, "", pd.DataFrame(list(lines.values()), list(lines)))

    figures = {"AIC": fit.aic, "BIC": fit.bic, "logLik": fit.loglik, "-2*log(L)": -2 * fit.loglik}
    row = {name: f"{value:.1f}" for name, value in figures.items()} | {"df.resid": str(fit.nobs - fit.df)}
    yield Section((table := pd.DataFrame([row])).to_string(index=False, col_space=9), "", table)
    if any(term.spreads for term in design.terms):
        yield _random_effects(design, fit.variance_components["estimate"])
    yield Section(_counts(design))
    if values := [f"{name} {value:.5g}" for name, value in fit.family_parameters["estimate"].items()]:
        yield Section(f"Parameters of the {design.family.name} family: {', '.join(values)}")

    tables = {"Conditional model": coefficients, "Zero-inflation model": fit.zi_coef}
    if "disp" in design.notable_formulas:
        tables[f"Dispersion model ({options.disp_link} {design.family.dispersion})"] = fit.disp_coef
    yield from (_coefficients(title, table) for title, table in tables.items() if len(table))
    if len(fit.smooths):
        shown = fit.smooths.assign(edf=fit.smooths["edf"].map("{:.2f}".format))
        yield Section(f"Smooth terms:\n{shown.to_string()}", "Smooth terms", shown)
    notes = [*coefficients.attrs.get("notes", ())[:1], *_notes(design, fit.singular_terms, fit.message)]
    yield from (Section(fill(note, 100)) for note in notes)


def _success(design: Design) -> str:
    name, levels = design.response_name, response_levels(design)
    if levels:
        return f"{name} is {levels[-1]}" + f", and not {levels[0]}" * (len(levels) > 1)
    if name.startswith("cbind("):
        return "the first column counts it"
    return f"{name} is 1" if (design.response.trials == 1).all() else f"{name} is its proportion"  # type: ignore[union-attr]


def _coefficients(title: str, table: pd.DataFrame) -> Section:
    texts = {head: table[name].map(shown) for name, (head, shown) in COLUMNS.items() if name in table}
    shown = pd.DataFrame(texts).rename_axis(None).replace("nan", "NaN")
    shown = shown.rename(columns={"Pr(>|z|)": "Pr(>|t|)"}) if "df" in table else shown
    text = shown.to_string(formatters=dict.fromkeys(shown, str), col_space=10)  # which adds no blank
    return Section(f"{title}:\n{text}", title, shown)


def _random_effects(design: Design, estimates: Iterable[float]) -> Section:
    values, rows = iter(estimates), []
    for term in design.terms:
        deviations = [next(values) for _ in term.spreads]
        shown = [(each.effect, each.shown(next(values))) for each in term.correlations]
        for j, ((name, *_), sd) in enumerate(zip(term.spreads, deviations, strict=True)):
            correlations = " ".join(text for effect, text in shown if effect == j)
            rows.append(["" if j else term.group, name, f"{sd**2:.4g}", f"{sd:.4g}", correlations])
    rows.insert(0, ["Groups", "Name", "Variance", "Std.Dev.", " Corr" * any(row[-1] for row in rows)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [" " + " ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return Section(
        "\n".join(["Random effects:", *lines]), "Random effects", pd.DataFrame(rows[1:], None, rows[0])
    )


def _counts(design: Design) -> str:
    text = f"Number of obs: {design.rows.positions.size}"
    reasons = {"with missing values": design.missing_rows, "of weight 0": design.weightless_rows}
    for why, dropped in reasons.items():
        if dropped:
            text += f" ({dropped} row{'s' * (dropped > 1)} {why} dropped)"
    groups = dict.fromkeys(f"{term.group}, {term.group_count}" for term in design.terms if term.has_bar)
    return f"{text}, groups: {'; '.join(groups)}" if groups else text


def _notes(design: Design, singular: list[str], message: str) -> Iterator[str]:
    for part in design.parts.values():
        if names := [part.columns.names[k] for k in part.span.dropped]:
            yield f"Left out of {part.formula!r}, which is rank-deficient: {listed(names)}."
    if singular:
        yield f"Singular fit for {listed(singular)}: a deviation is 0, or a correlation is at its limit."
    if message != "Converged.":
        yield message
