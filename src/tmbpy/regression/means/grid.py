"""The reference grid: each level of each factor, with covariates at their means (Searle et al., 1980)."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tmbpy.errors import model_error
from tmbpy.objective.layout import listed, unknown_name
from tmbpy.regression.formula import smooths
from tmbpy.regression.formula.columns import Coding
from tmbpy.regression.formula.syntax import Node, names_in
from tmbpy.regression.formula.terms import is_smooth
from tmbpy.regression.formula.values import Days, Factor, Table, Value, as_factor, label, numbers
from tmbpy.regression.formula.variables import Frame, Variables
from tmbpy.regression.model.design import Design

#: Of a table of means, and of the grid of one term.
MOST_ROWS = 100_000
WEIGHTS = ("equal", "proportional")

Names = str | Sequence[str] | None


def evaluated(design: Design, nodes: Sequence[Node], columns: Mapping[str, Value], length: int) -> Frame:
    frame, rows = Variables(Table.of_values(columns, length, "the grid"), design.states).complete(nodes)
    if rows.size < length:
        raise model_error(
            ValueError, f"At some of the values asked for, {listed([*map(str, nodes)])} has none"
        )
    return frame


def columns_of(design: Design) -> dict[str, Value]:
    if not design.columns:
        raise model_error(
            ValueError,
            "This needs the columns of the data, which a fit saved by an earlier release lacks. Fit again.",
        )
    return design.columns


@dataclass(frozen=True, eq=False)
class Axis:
    """The values that one column of the data takes on the grid."""

    values: Value
    labels: Any
    #: For a factor, the position among the `values` of each row of the fit, or -1.
    codes: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)


class Grid:
    """A row for each combination of the `shown` columns, the first varying fastest. Others are averaged."""

    def __init__(
        self,
        design: Design,
        parts: Iterable[str],
        shown: Sequence[str],
        at: Any = None,
        weights: str = "equal",
    ) -> None:
        if weights not in WEIGHTS:
            raise unknown_name(weights, WEIGHTS, "weights", "a way to weigh levels")
        if not isinstance(at := {} if at is None else at, Mapping):
            raise model_error(TypeError, 'at must give values by name, as in at={"dose": [1, 2]}')
        self.design, self._is_proportional = design, weights == "proportional"
        self.parts = parts = list(parts)
        terms = [term for term in design.terms if term.part in parts]
        codings = [each for part in parts for own in design.parts[part].columns.codings for each in own]
        self._codings = [each for coding in codings for each in _opened(coding, design)]
        nodes = [node for part in parts for node in design.parts[part].terms.variables(random=False)]
        nodes += [each.variable for term in terms for own in term.columns.codings for each in own]
        used = names_in(nodes)
        self._known = [name for name in columns_of(design) if name in used]
        self._at = {self.named(name, "at"): values for name, values in at.items()}
        self.shown, self.axes = [self.named(name, "The call") for name in shown], dict[str, Axis]()
        for name in {name for name in self.shown if self.shown.count(name) > 1}:
            raise model_error(ValueError, f"{name} is named twice")
        self.places = self._combinations(self.shown)
        self.size = prod(len(self.axis(name)) for name in self.shown)
        for name in self._at:
            self.axis(name)

    def named(self, name: Any, asker: str) -> str:
        """The column for which a name stands, as factor(x) does for x."""
        inside = [names_in([each.variable]) for each in self._codings if str(each.variable) == name]
        found = next((min(each) for each in inside if len(each) == 1), label(name))
        if found in self._known:
            return found
        if any(found in names_in(term.bar.groups) for term in self.design.terms):
            raise model_error(
                KeyError, f"{found} gives the groups of a random term. ranef() has their effects."
            )
        raise unknown_name(name, self._known, asker, "a predictor of this model")

    def axis(self, name: str) -> Axis:
        if name not in self.axes:
            whole = self.whole_axis(name)
            self.axes[name] = _chosen(name, whole, self._at[name]) if name in self._at else whole
        return self.axes[name]

    def table(self) -> pd.DataFrame:
        columns = {name: self.axis(name).labels[places] for name, places in self.places.items()}
        return pd.DataFrame(columns, range(self.size))

    def frame(self, nodes: Sequence[Node], shift: Mapping[str, float] = {}) -> tuple[Frame, sparse.csr_array]:
        """Some variables on the grid of their own columns, and what averages its rows into the table's."""
        used = names_in(nodes)
        own = [name for name in self._known if name in used]
        hidden, visible = (
            [name for name in own if name not in self.shown],
            [n for n in own if n in self.shown],
        )
        places, sizes = self._combinations([*hidden, *visible]), [len(self.axis(name)) for name in visible]
        weights, columns = self._weights(hidden), {name: self.axis(name).values[places[name]] for name in own}
        columns |= {name: columns[name] + shift[name] for name in shift if name in columns}  # type: ignore[operator]
        cells = (
            np.ravel_multi_index([self.places[name] for name in visible], sizes, order="F") if sizes else 0
        )
        selection = sparse.eye_array(prod(sizes), format="csr")[np.broadcast_to(cells, self.size)]
        averaging = sparse.csr_array(sparse.kron(selection, weights[None]))
        return evaluated(self.design, nodes, columns, averaging.shape[1]), averaging

    def notes(self) -> list[str]:
        hidden = {name: axis for name, axis in self.axes.items() if name not in self.shown}
        averaged = [name for name, axis in hidden.items() if len(axis) > 1]
        held = [f"{name} = {_text(axis.labels[0])}" for name, axis in hidden.items() if len(axis) == 1]
        how = "in the proportions of the data" if self._is_proportional else "with equal weights"
        return [
            f"Averaged over {listed(averaged)}, {how}." * bool(averaged),
            f"At {listed(held)}." * bool(held),
        ]

    def covariate(self, name: str) -> np.ndarray | None:
        """A column's numbers on the rows of the fit. None if the formula takes it for a factor."""
        column: Any = self.design.columns[name]
        uses = [each for each in self._codings if name in names_in([each.variable])]
        as_levels = [each for each in uses if each.levels is not None]
        if isinstance(column, Factor):
            if column.kind != "text" or as_levels or not uses:
                return None
            try:
                return numbers(column, max(each.mark for each in uses))
            except TypeError:  # as for ifelse(sex == "male", 1, 0)
                return None
        alone = [each for each in as_levels if names_in([each.variable]) == {name}]
        if alone and (len(alone) == len(uses) or len(alone[0].levels or ()) == np.unique(column).size):
            return None
        return column

    def whole_axis(self, name: str) -> Axis:
        """As it is without `at`."""
        if (column := self.covariate(name)) is not None:
            # Numbers that take only two values stand for a factor, as 0 and 1 do.
            if np.isin(column, ends := column[[column.argmin(), column.argmax()]]).all() and np.ptp(ends):
                return Axis(ends, labels_of(ends), (np.asarray(column) == ends[1]).astype(int))
            return Axis(mean := np.array([column.mean()]).view(type(column)), labels_of(mean))
        whole = self.design.columns[name]
        _, firsts, codes = np.unique(whole.codes if isinstance(whole, Factor) else whole, True, True)  # type: ignore[call-overload]
        values = whole[firsts]
        alone = [c for c in self._codings if c.levels is not None and names_in([c.variable]) == {name}]
        if not alone:
            return Axis(values, labels_of(values), codes)
        # The formula may order the levels, and may merge some, as cut() does.
        frame = evaluated(self.design, [each.variable for each in alone], {name: values}, firsts.size)
        classes = [as_factor(frame[each.variable]).with_levels(each.levels or ()) for each in alone]
        _, kept, merged = np.unique(np.transpose([each.codes for each in classes]), True, True, axis=0)
        if kept.size < firsts.size and isinstance(values, Factor):
            return Axis(values, labels_of(values), codes)
        labelled = values if kept.size == firsts.size else classes[0]
        return Axis(values[kept], labels_of(labelled[kept]), merged.ravel()[codes])

    def _combinations(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        sizes = [len(self.axis(name)) for name in names]
        if (count := prod(sizes)) > MOST_ROWS:
            raise model_error(
                ValueError,
                f"{listed(names)} have {count} combinations, more than {MOST_ROWS}. Choose some with at=.",
            )
        return dict(
            zip(names, np.unravel_index(np.arange(count), sizes, order="F") if sizes else (), strict=True)
        )

    def _weights(self, names: Sequence[str]) -> np.ndarray:
        axes = [self.axis(name) for name in names]
        counts = np.ones([len(axis) for axis in axes])
        if self._is_proportional and (factors := [axis for axis in axes if axis.codes is not None]):
            codes, seen = np.array([axis.codes for axis in factors]), np.zeros([*map(len, factors)])
            is_on_grid = (codes >= 0).all(axis=0)
            if not is_on_grid.any():
                raise model_error(
                    ValueError, f"No row has these levels of {listed(names)}, to give proportions"
                )
            np.add.at(seen, tuple(codes[:, is_on_grid]), self.design.response.weights[is_on_grid])
            counts *= seen.reshape([1 if axis.codes is None else len(axis) for axis in axes])
        return np.ravel(counts / counts.sum(), "F")


def as_names(names: Names, design: Design) -> list[str]:
    """One text may join several names with * or :"""
    if isinstance(names, str):
        return [names] if names in design.columns else [each.strip() for each in re.split(r"[*:]", names)]
    return [] if names is None else list(names)


def _opened(coding: Coding, design: Design) -> list[Coding]:
    """For a smooth, one for each of its variables, of which that in `by` may be a factor."""
    if not is_smooth(call := coding.variable):
        return [coding]
    by, levels = smooths.inputs(call)[len(call.arguments) :], design.states[str(call)]["levels"]
    return [*(Coding(each, []) for each in call.arguments), *(Coding(each, [], levels) for each in by)]


def _chosen(name: str, whole: Axis, given: Any) -> Axis:
    """The values that `at` gives."""
    given = list(given) if pd.api.types.is_list_like(given) else [given]
    if not given or pd.isna(given).any():
        raise model_error(ValueError, f"at needs values for {name}, none of them missing")
    read, known = Table({name: given}).column(name), [label(each) for each in whole.labels]
    wanted = [label(each) for each in labels_of(read)]
    if whole.codes is not None and set(wanted) <= set(known):
        places, moves = np.array([known.index(each) for each in wanted]), np.full(len(whole) + 1, -1)
        moves[places] = np.arange(places.size)
        return Axis(whole.values[places], whole.labels[places], moves[whole.codes])
    if isinstance(whole.values, Factor):
        raise unknown_name(
            next(each for each in wanted if each not in known), known, "at", f"a level of {name}"
        )
    try:
        values = numbers(read).view(type(whole.values))
    except TypeError as error:
        raise model_error(TypeError, f"at must give numbers for {name}, but {error}") from None
    return replace(whole, values=values, labels=labels_of(values), codes=None)


def labels_of(values: Any) -> Any:
    if isinstance(values, Factor):
        texts = [values.levels[k] for k in values.codes]
        return pd.Categorical(texts, list(dict.fromkeys(texts)))
    if isinstance(values, Days):
        return pd.to_datetime(np.asarray(values), unit="D").round("s")
    is_whole = values.dtype == float and (values % 1 == 0).all() and (np.abs(values) < 2**53).all()
    return values.astype(int) if is_whole else values


def _text(item: Any) -> str:
    return f"{item:.6g}" if isinstance(item, float) else label(item)
