"""Series, DataFrames and Categoricals in a model, against the same code in plain Python."""

import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from snippets import blocks, lines

import tmbpy as tmb
from tmbpy.compiler.dsl.model import compile_model, load_model

FRAME = pd.DataFrame({"x": [0.5, 2, 4, 8, 3], "k": [2, 0, 1, 0, 2]}, index=[3, 0, 5, 1, 2])
DATA = {
    "w": pd.Series([3.0, 5, 9], [1, 2, 3]),
    "y": pd.Series([1.0, 2, 7], ["c", "a", "b"]),
    "z": pd.Series([4.0, 6, 5], ["b", "c", "a"]),
    "gaps": pd.Series([2.0, np.nan, 6], ["c", "a", "b"]),
    "f": FRAME,
    "mixed": FRAME.assign(site="s", g=pd.Categorical(list("uvuwv"), list("wvu"))).iloc[[0, 2, 3, 4]],
    "caa": pd.DataFrame([[1.0, 2, np.nan], [4, 5, 6]], [1990, 1991], [3, 1, 2]),
    "h": pd.Categorical(list("uwvv")),
    "doses": pd.Categorical([10, 20, 10, 2]),
    "ids": pd.Categorical([0, 2]),
    "nested": {
        "all": [pd.Series([1.0, 2], pd.to_datetime(days)) for days in (["2021", "2020"], ["2020", "2021"])]
    },
}
NAMES = ", ".join([*DATA, "p", "b"])

AGREE = lines("""
    w[1], w[[3, 1]], w[np.array([2, 2])], w[1:], w[1:][3], w[w > 4][3], (b * w)[2], w.loc[2], w.at[3]
    w.iloc[1], w.iat[-1], w.iloc[::-1][1], w.iloc[[2, 0]], w.values[1], w.to_numpy()[0], np.asarray(w)[0]
    w.loc[2:3], w.loc[0:2], w.loc[:2], w.loc[3:1:-1], f.loc[0:1], 1 in w, 5.0 in w, list(w), w.index, len(w)
    y["a"], y[["b", "a"]], [y[name] for name in z.index], CONSTANT[2], (CONSTANT * w)[1]
    y - b * z, (y - z) * p, -y + z, y + y, np.exp(b * y) / abs(z), (y > 1) & (z > 4), y[z > 4]
    np.maximum(y, b * z), np.hypot(z, y), np.clip(z, y, 5.5), y.round(1) + z.copy(), y.astype(int) * z
    y @ z, y.dot(z), np.matmul(z, y), p @ y, (f @ p[:2])[0], f.dot(p[:2])[0], np.dot(f, p[:2])[0]
    np.where(y > 1, y, 0)[0], np.diff(w)[1], np.sort(w)[1], tmb.dnorm(w[1:], b * w[:-1])[0], p[f.k][0]
    stats.t.logpdf(w[1:], 3, w[:-1])[0], np.cumsum(w)[1], np.flip(w)[1], w.take([2, 0])[1], np.argsort(w)[1]
    [f.x[t] * t for t in range(4)], f["x"][f.k], (f.x * b + f["k"])[0], p[f["k"][3]], f[f.k > 0]
    f.iloc[0, 1], f.iloc[1], f.iloc[:, 0][0], f.loc[0, "x"], f.loc[[1, 3], ["k"]], f.loc[f.k > 0, "x"], f.T[0]
    f.sum(), f.mean(axis=1)[0], f.std(), np.max(f), np.std(f.x), f.x.var(), (f - f.mean())["x"], f.cumsum().x
    caa[1], caa[[2, 3]], [caa[age].sum() for age in caa], caa.loc[1991, 2], (b * caa)[3][1990], caa.columns
    caa * w, caa @ w, (caa - b).sum(), ((caa - b) ** 2).sum().sum(), np.mean(caa * b)
    caa.max(axis=1), caa.cumsum(), f[1:3].x, mixed.shape, h[0] in ("u",)
    ((gaps - b) ** 2).sum(), np.sum(np.exp(gaps * p)), (gaps * b + z).mean(), (b * gaps).std(), gaps.argmax()
    (b * gaps)[::-1].min(), (gaps * b).cumsum(), gaps.prod(), np.isnan(gaps)["a"], (y * gaps.values * b).sum()
    mixed.x[1], mixed[mixed.k > 0].x[5], mixed.loc[2, "x"], mixed.iloc[1]["x"], mixed[["k", "x"]].sum()
    [row.Index * row.x for row in mixed.itertuples()], (mixed[1:].x * mixed.k[1:])[2], len(list(mixed))
    mixed.g == "u", h != "v", [h[i] == "v" for i in range(4)], h[1:] == "w", h[[0, 2]] == "u", h == "none"
    mixed.g.values == h, mixed.x[mixed.g == "v"], mixed.g.cat.codes, len(h.categories), doses == 20
    np.interp(b * w, w[::-1], w[::-1]).shape, np.append(y, z), (f.T.T * b).x[0], CATCH.cat * b
    special.expit(b * y) - z, special.xlogy(y, b * z), [*map(special.gammaln, [w])][0][1], tmb.lgamma(w)[1]
    nested["all"][0] - b * nested["all"][1], CATCH.loc[1, "cat"]
""") + blocks("""
    w[1] = b
    w.iloc[1] = 2 * b
    w.loc[3] += 1
    return w

    y[y > 1] = z
    y += b * z
    return y

    first = f["x"].copy()
    first -= b
    f.loc[0, "x"] = b
    f["x"] -= f["k"]
    f["x"] **= 2
    mixed["x"] *= b
    w[1:] += b
    return first, f, mixed.x, w

    caa[1] = caa[3][::-1] * b
    mixed["r"] = mixed.x[::-1] - b
    return caa, mixed.r

    total = np.zeros(3)
    total += b * w
    return total[1]
""")

#: pandas 2 and 3 give different answers to these, so a model refuses them beside pandas 2.
DISPUTED = lines("""
    np.sum(f)
    np.prod(f * b)
    np.std(f)
    f.var(axis=None)
""") + blocks("""
    first = f["x"]
    first -= b
    return first, f

    first = f["x"]
    f.loc[0, "x"] = b
    return first, f

    first = mixed.x
    mixed["x"] *= b
    return first, mixed.x

    head = w[:2]
    w **= b
    return head, w
""")

REFUSED = {
    "w[0]": r"label 0 is not among the labels of w \(1, 2, 3\).*iloc",
    "[mixed.x[t] for t in range(len(mixed))]": "label 0 is not among the labels of mixed",
    "f.x[f.x != 4][0]": "row numbers out of order.*loc.*iloc",
    "caa[0]": r"column 0 is not among the columns of caa \(3, 1, 2\)",
    "w[1:] - w[:-1]": r"labels of w \(2, 3\) do not match those of w \(1, 2\).*to_numpy",
    "f * f.x": "do not match",
    "y < z": "same labels in different orders",
    "tmb.dnorm(y, b * z)": r"y \('c', 'a', 'b'\) and z .* different orders.*reindex",
    "np.where(y > 1, z, 0)": "different orders",
    "doses == 2": "may be a level of the Categorical doses",
    "doses.astype(float)": "holds its codes",
    "p[ids]": r"levels of the Categorical ids \(0, 2\) could be the positions",
    "mixed.g.values < h": "levels differ",
    "f['x'][0] = b": "versions of pandas disagree",
}
# pandas raises for these, and only a position can be meant.
BY_POSITION = {"w[-1]": "w.iloc[-1]", "y[0]": "y.iloc[0]", "f[1, 0], f[1]": "f.iloc[1, 0], f.iloc[1]"}

SOURCE = """
import numpy as np, pandas as pd, tmbpy as tmb
from scipy import special, stats

CONSTANT = pd.Series([2.0, 4, 8], [3, 2, 1])
CATCH = pd.DataFrame({{"cat": [1.0, 2]}})
{functions}

def numbers(result):
    if isinstance(result, (tuple, list)):
        return [x for item in result for x in numbers(item)]
    return [*np.shape(result), *np.ravel(np.asarray(result, float))]

@tmb.model
def model(which, {names}):
    found = np.array(numbers([{listed}][which]({names})))
    tmb.report(found=found)
    return np.where(np.isnan(found), 0, found) @ np.cos(np.arange(found.size))
"""


class Cases:
    snippets = (*AGREE, *DISPUTED, *REFUSED, *BY_POSITION, *BY_POSITION.values())

    def __init__(self, path):
        functions = []
        for k, snippet in enumerate(self.snippets):
            body = snippet if "\n" in snippet else f"    {'' if ' = ' in snippet else 'return '}{snippet}"
            functions.append(f"def case{k}({NAMES}):\n{body}\n")
        listed = ", ".join(f"case{k}" for k in range(len(functions)))
        path.write_text(SOURCE.format(functions="\n".join(functions), names=NAMES, listed=listed))
        self.model = load_model(path)
        self.program = compile_model(self.model)

    def objective(self, snippet):
        data = DATA | {"which": self.snippets.index(snippet)}
        return tmb.make_adfun(self.program, data, {"p": [0.3, 0.2, 0.1], "b": 0.5})

    def plain(self, snippet, x):
        with warnings.catch_warnings(action="ignore"):
            return self.model(self.snippets.index(snippet), **copy.deepcopy(DATA), p=x[:3], b=x[3])


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return Cases(tmp_path_factory.mktemp("pandas") / "model.py")


X = np.array([0.7, -0.4, 1.1, 1.3])


@pytest.mark.parametrize("snippet", [*AGREE, *BY_POSITION])
def test_as_in_pandas(cases, snippet):
    expected = cases.plain(BY_POSITION.get(snippet, snippet), X)
    assert cases.objective(snippet).fn(X) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("snippet", DISPUTED)
def test_what_pandas_3_changed_is_as_there_or_refused(cases, snippet, monkeypatch):
    if not pd.__version__.startswith("2."):
        assert cases.objective(snippet).fn(X) == pytest.approx(cases.plain(snippet, X), rel=1e-10)
        monkeypatch.setattr(pd, "__version__", "2.3.0")
    with pytest.raises(tmb.ModelError, match="versions of pandas disagree"):
        cases.objective(snippet)


@pytest.mark.parametrize(("snippet", "message"), REFUSED.items())
def test_refusals_name_the_item_and_the_remedy(cases, snippet, message):
    with pytest.raises(tmb.ModelError, match=message):
        cases.objective(snippet)


def test_a_sum_skips_missing_data_but_not_an_undefined_term():
    y = pd.Series([1.0, np.nan, 3.0])
    obj = tmb.make_adfun(lambda y, b: np.log(y - b).sum(), {"y": y}, {"b": 0.0})
    assert (obj.fn([0.5]), obj.gr([0.5])[0]) == pytest.approx((np.log(0.5 * 2.5), -2 - 0.4))
    assert np.isnan(obj.fn([2.0])) and "log(-1) is NaN" in obj.failure
    polars = obj.with_data(y=pl.Series([2.0, None]))
    assert polars.fn([0.5]) == pytest.approx(np.log(1.5))


@tmb.model
def means(y, g, mu):
    return -tmb.dnorm(y, mu[g], log=True).sum() - len(y) * np.log(2 * np.pi) / 2


LEVELS = {"y": [10.0, 20, 30], "g": pd.Categorical(["a", "b", "c"])}


@pytest.mark.parametrize(
    "g",
    [
        pd.Categorical(["c", "a"]),
        pd.Series(pd.Categorical(["c", "a"], ["unused", "c", "b", "a"])),
        pl.Series(["c", "a"], dtype=pl.Categorical),
        pl.Series(["c", "a"], dtype=pl.Enum(["c", "a"])),
        [2, 0],
    ],
)
def test_new_data_keep_the_first_levels(g):
    obj = tmb.make_adfun(means, LEVELS, {"mu": [10.0, 20, 30]})
    changed = obj.with_data(y=[31.0, 10], g=g)
    assert changed.fn(obj.par) == pytest.approx(0.5)
    assert changed.with_data(g=pd.Categorical(["c", "b"])).fn(obj.par) == pytest.approx(50.5)


@pytest.mark.parametrize("table", [pd.DataFrame, dict])
def test_levels_within_a_table(table):
    def model(t, mu):
        return ((t["y"] - mu[t["g"]]) ** 2).sum()

    obj = tmb.make_adfun(model, {"t": table(LEVELS | {"other": LEVELS["g"]})}, {"mu": [10.0, 20, 30]})
    new = {"y": [32.0], "g": pd.Categorical(["c"]), "other": pd.Categorical(["d"])}
    assert obj.with_data(t=table(new)).fn(obj.par) == 4
    with pytest.raises(tmb.ModelError, match=r"t\['g'\].*new level 'd'.*make_adfun"):
        obj.with_data(t=table(new | {"g": new["other"]}))


@pytest.mark.parametrize("table", [pd.DataFrame, dict])
def test_plain_numbers_in_place_of_a_categorical(table):
    def model(t, mu):
        return ((t["y"] - mu[t["g"]]) ** 2).sum()

    data = table({"y": [0.0, 0, 0], "g": pd.Categorical([1, 2, 3])})
    obj = tmb.make_adfun(model, {"t": data}, {"mu": [10.0, 20, 30]})
    for levels_or_codes in ([3, 1], [2, 0]):
        assert obj.with_data(t=table({"y": [32.0, 11], "g": levels_or_codes})).fn(obj.par) == 5
    with pytest.raises(tmb.ModelError, match=r"levels \(1, 2, 3\).*codes"):
        obj.with_data(t=table({"y": [20.0, 10], "g": [2, 1]}))


def test_starting_values_bounds_and_map_go_by_their_labels():
    backwards = pd.Series([30.0, 20, 10], ["c", "b", "a"])
    obj = tmb.make_adfun(means, LEVELS, {"mu": backwards}, map={"mu": pd.Series([None, 0, 1], list("abc"))})
    assert list(obj.par) == [20, 30]
    assert obj.fn(obj.par) == pytest.approx(0)
    obj = tmb.make_adfun(means, LEVELS, {"mu": [40.0, 40, 40]})
    assert tmb.fit(obj, lower={"mu": backwards + np.array([1, 2, 3])}).par == pytest.approx([13, 22, 31])


def test_new_data_are_aligned_with_those_that_stay():
    obj = tmb.make_adfun(
        lambda y, x, b: ((y - b * x) ** 2).sum(), {"y": DATA["y"], "x": DATA["y"]}, {"b": 1.0}
    )
    assert obj.with_data(x=DATA["y"][::-1]).fn([1.0]) == 0
    assert obj.with_data(x=DATA["z"], y=DATA["z"].to_numpy()).fn([1.0]) == 0


def test_a_starting_value_from_a_filtered_frame_is_still_an_array():
    def walk(y, u):
        return ((y - u) ** 2).sum() + ((u[1:] - u[:-1]) ** 2).sum() + u[0]

    y = pd.Series([1.0, 2, 4], [1990, 1991, 1995])
    assert tmb.make_adfun(walk, {"y": y}, {"u": 2 * y}).fn([2, 4, 8]) == 21 + 20 + 2


def test_simulated_data_keep_their_labels():
    def model(w, b):
        return -tmb.dnorm(w[1], b, log=True) - tmb.dnorm(w[2], 100 * b, log=True)

    obj = tmb.make_adfun(model, {"w": pd.Series([0.0, 0], [2, 1])}, {"b": 1.0})
    drawn = obj.simulate([1.0], seed=1)["w"]
    assert drawn == pytest.approx([100, 1], abs=4)
    assert pickle.loads(pickle.dumps(obj)).with_data(w=drawn).fn([1.0]) == pytest.approx(
        model(pd.Series(drawn, [2, 1]), 1.0)
    )


def test_a_template_refuses_series_in_different_orders(tmp_path):
    (template := tmp_path / "line.cpp").write_text("""
        #include <TMB.hpp>
        template <class Type> Type objective_function<Type>::operator()() {
          DATA_VECTOR(y); DATA_VECTOR(x); DATA_FACTOR(g); PARAMETER_VECTOR(b);
          return (y - b(g) * x).square().sum();
        }""")
    data = {"y": DATA["y"], "x": 2 * DATA["y"], "g": pd.Categorical(list("uvv")), "unused": DATA["z"]}
    obj = tmb.make_adfun(template, data, {"b": [0.5, 1]})
    assert obj.fn(obj.par) == 4 + 49
    assert obj.with_data(g=pd.Categorical(list("vvv"))).fn(obj.par) == 1 + 4 + 49
    with pytest.raises(tmb.ModelError, match=r"x cannot be used: its labels .* those of y .* another order"):
        obj.with_data(x=DATA["z"])
    with pytest.raises(tmb.ModelError, match=r"starting value of b .* those of g"):
        tmb.make_adfun(template, data, {"b": pd.Series([1, 0.5], ["v", "u"])})
