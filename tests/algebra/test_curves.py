"""Interpolation, look-ups, transforms and complex numbers, as NumPy and SciPy spell them."""

import gc
import mmap
from pathlib import Path

import numpy as np
import pytest
from scipy import interpolate
from snippets import blocks
from third_order import Cases

import tmbpy as tmb

PREAMBLE = """
GRID = np.linspace(-4, 4, 9) + 0.47
HEIGHTS = np.sin(GRID)[:, None] * np.cos(GRID / 2)
MADE = [
    interpolate.Akima1DInterpolator(GRID, np.sin(GRID)),
    interpolate.make_smoothing_spline(GRID, np.sin(GRID), lam=0.1),
    interpolate.UnivariateSpline(GRID, np.sin(GRID), s=0.1),
    interpolate.interp1d(GRID, np.sin(GRID), "quadratic"),
]
CURVE = interpolate.CubicSpline(GRID, HEIGHTS, axis=1)
MAP = interpolate.RegularGridInterpolator((GRID, GRID), HEIGHTS)
SURFACE = interpolate.RectBivariateSpline(GRID, GRID, HEIGHTS)
TURNS = np.exp(1j * GRID[:6])

def exact(points, values):
    '''SciPy's own cubic grid solves for its coefficients to 1e-6 only.'''
    return interpolate.RectBivariateSpline(*points, values)

def written(z):
    a = np.zeros((2, 3), complex)
    a[0] = z[:3]
    a[1, 1:] += 2j * z[3:5]
    a *= a[0]
    a.real[0] = 1
    return a
"""

CURVES = blocks("""
    np.interp(p, x, y), np.interp(p, x + s / 4, w[:6]), np.interp(y, x * (1 + s), p, left=s)

    i = np.searchsorted(x, p) - 1
    y[i], w[i], Z[i, i[::-1]], Z[:, i[0]], T[i, 1:], list(p)[i[1]], i, w[-1 - i]

    y[int(abs(s) * 7)], Z[np.floor(p + 2.5).astype(int), 2], np.take_along_axis(T, T.argsort(0), 0)
    p[p.argmax()]

    f = interpolate.CubicSpline(x, w[:6])
    f(p), f(s), f(3 * A, 1), f.derivative(2)(p), f.antiderivative()(p), f.integrate(s, 5), f.c

    [interpolate.CubicSpline(x + s * y / 9, T, bc_type=kind)(p)
        for kind in ("natural", "clamped", ((2, A[0]), "not-a-knot"))]

    f = interpolate.CubicSpline(x, np.r_[p[:5], p[0]], bc_type="periodic")
    f(5 * p), f.integrate(s, 20)

    [interpolate.CubicSpline(x[:n], T[:n].T, axis=1)(A) for n in (2, 3, 4)]
    interpolate.CubicSpline(GRID, np.sin(GRID))(p)

    interpolate.PchipInterpolator(x, T)(p), interpolate.pchip_interpolate(x, np.exp(p).cumsum(), y)
    interpolate.PchipInterpolator(x[:2], p[:2])(s)

    [interpolate.Akima1DInterpolator(x, T, method=method)(p) for method in ("akima", "makima")]
    interpolate.splev(p, interpolate.splrep(x, p)), interpolate.UnivariateSpline(x, p, s=0)(p)
    interpolate.InterpolatedUnivariateSpline(x, p, k=2).derivative()(p)

    f = interpolate.CubicSpline(x, np.sin(2 * x) + p / 50)
    f.roots(extrapolate=False), f.derivative().roots(), np.sort(f.solve(s / 9))
    interpolate.PchipInterpolator(x, np.exp(p).cumsum()).solve(3 + s, extrapolate=False)

    interpolate.CubicHermiteSpline(x, y, p)(w), interpolate.PPoly(T[:5].T, x)(p)

    f = interpolate.BSpline(np.r_[-4, -4, x, 4, 4], w[:7], 2)
    f(p), f(p, 2), f.derivative()(p), f.antiderivative(2)(p), f.integrate(s, 2)
    interpolate.splev(p, f.tck, 1)

    interpolate.BSpline(GRID + s, T[:5], 3)(p), interpolate.BSpline.design_matrix(p / 3, GRID, 2) @ y
    interpolate.BSpline.design_matrix(y / 3, GRID, 1) @ w[:7]

    [interpolate.make_interp_spline(x, T, k)(p) for k in range(6)]
    interpolate.make_interp_spline(x * (1 + s), p, bc_type="natural")(y)

    [interpolate.interp1d(x[::-1], T.T, kind)(p)
        for kind in ("linear", "nearest", "previous", "next", "zero", "cubic")]

    interpolate.interp1d(x, p, fill_value="extrapolate")(4 * p)
    interpolate.interp1d(x, p, bounds_error=False, fill_value=(s, 1))(4 * p)

    f = interpolate.RegularGridInterpolator((x, x[::-1]), Z * p)
    f(T[:, :2]), f((s, p)), f(p[:2]), f(T[:, 1:], "nearest")

    interpolate.RegularGridInterpolator([x], T, bounds_error=False, fill_value=None)(4 * p)
    interpolate.interpn((x, x), Z, 3 * T[:, :2], bounds_error=False, fill_value=0)

    f = exact((x, x), Z * p)
    f.ev(p, 3 * p), f(np.sort(p), s, dx=1), SURFACE.ev(p, s)

    [f(p) for f in MADE], CURVE(p), CURVE.derivative()(s), MADE[1].integrate(0, s), MAP(T[:, :2])

    np.interp(5 * p, x, w[:6], period=7), y[bisect.bisect_left(x, s)], y[bisect.bisect_right(list(x), s)]
    interpolate.BSpline.basis_element(x * (1 + s))(p), interpolate.splint(s, 9, interpolate.splrep(x, p))
    interpolate.make_lsq_spline(x, p, [-4, -4, s, 4, 4], 1, np.exp(y))(p)

    f = interpolate.InterpolatedUnivariateSpline(x, p, ext="const")
    f(4 * p), f.derivative()(4 * p), f.integral(s, 9)
    interpolate.splev(4 * p, interpolate.splrep(x, p), ext=1)
    interpolate.RegularGridInterpolator((x, x), Z * p, "pchip")(T[:2, :2])
""")

TRANSFORMS = blocks("""
    np.fft.fft(w), np.fft.ifft(w + 1j * w[::-1], 53), np.fft.fft(T, axis=0, norm="ortho")
    scipy.fft.ifft(p, 5, norm="forward")

    np.fft.rfft(w, 15), np.fft.irfft(np.fft.rfft(w) ** 2), np.fft.irfft(p + 1j * y, 9)
    scipy.fft.irfft(T * 1j + 1, 16, 0)

    np.fft.fft2(T), np.fft.ifftn(T, (4, 9), (0, 1)), np.fft.irfft2(np.fft.rfft2(B) / (1 + s), B.shape)
    scipy.fft.rfftn(T)

    np.fft.fftshift(T), np.fft.ifftshift(B, 1), np.fft.fftfreq(5, s), np.fft.rfftfreq(6)
    scipy.fft.next_fast_len(131)

    [f(T, type, axis=0, norm=norm)
        for f in (scipy.fft.dct, scipy.fft.idct) for type in (2, 3) for norm in (None, "ortho", "forward")]

    [signal.fftconvolve(a, b, mode)
        for a, b in ((w, p), (p[:4], w), (B, A[:2])) for mode in ("full", "same", "valid")]

    signal.fftconvolve(np.tile(w, 9), np.repeat(p, 19), "same") / 50, signal.fftconvolve(T, A[:1], axes=1)
    signal.correlate(w, p, "same")

    z = p + 1j * w[:6]
    z * TURNS, z / z[::-1], 2 / z, -z ** 3, z ** -2, z ** s, 2 ** z, np.sqrt(z), np.log(z), np.exp(z)
    np.sin(z), np.cos(z)

    z = p + 1j * w[:6]
    abs(z), np.angle(z), z.conj() @ T, np.vdot(z, z), np.outer(z, p), z.mean(), z.var(), np.linalg.norm(z)
    z.cumsum(), sum(z)

    z = p + 1j * w[:6]
    written(z), np.where(y > 0, z, 0), np.r_[z, 1, p], np.roll(z, 2), np.array([z[0], s]), z == z[2], len(z)
    complex(s, 2), z.min()

    np.linalg.solve(A + 1j * T[:3], p[:3]), linalg.expm(1j * A)
    np.real_if_close(np.fft.ifft(np.fft.fft(p))), np.convolve(TURNS, p)

    z = p + 1j * w[:6]
    np.tan(z), np.tanh(z), np.sinh(z), np.cosh(z), np.expm1(z), np.log1p(z)
    [f(z[0]) for f in (cmath.exp, cmath.log, cmath.sqrt, cmath.sin, cmath.cos, cmath.phase)]

    scipy.fft.dctn(T, workers=1), scipy.fft.idctn(T, axes=0, norm="ortho"), np.fft.ifft2(T), np.fft.fftn(T)
    scipy.fftpack.ifft(scipy.fftpack.fft(p, 8) ** 2), np.fft.irfftn(T), special.wrightomega(np.r_[p, 800 + s])

    [signal.convolve2d(T, A[:2], mode, boundary, fillvalue=2)
        for mode in ("full", "same") for boundary in ("fill", "wrap", "symm")]
    signal.convolve(w, p), signal.oaconvolve(w, p), signal.convolve2d(B, A, "valid")

    special.lambertw(np.exp(p)).real, special.lambertw(-special.expit(p) / 3, -1).real

    stats.multinomial.logpmf([[2, 0, 5], [1, 1, 5]], 7, special.softmax(p[:3]))
    stats.multinomial(3, special.softmax(A, 1)).pmf([1, 2, 0])

    stats.dirichlet_multinomial.logpmf([2, 0, 5], np.exp(T), 7)
    stats.dirichlet(np.exp(p)).logpdf(special.softmax(T, 0))
""")

#: Each fails where theta is 0, and not at 0.37.
FAILURES = {
    "y[np.searchsorted(x, 40 * (s - 0.5)) - 1]": "an index that is out of bounds",
    "T[1, np.searchsorted(x, 4 - 60 * (s - 0.4))]": "an index that is out of bounds",
    "MAP((0, 100 * (s - 0.5)))": "an interpolant outside its bounds",
    "interpolate.CubicSpline(x, y, extrapolate=False)(100 * (s - 0.5))": "a spline beyond its ends",
    "interpolate.CubicSpline([0, 0.45, s], y[:3])(0.2)": "points do not increase",
    "special.lambertw(10 * (s - 0.5)).real": "lambertw(-1, 0) is NaN",
}
CUBIC_GRID = """
    f = interpolate.RegularGridInterpolator((x, x), Z * p, "cubic")
    f(T[:, :2]) - exact((x, x), Z * p).ev(*T.T[:2])
"""


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return Cases(tmp_path_factory.mktemp("curves"), [*CURVES, *TRANSFORMS, *FAILURES, CUBIC_GRID], PREAMBLE)


@pytest.mark.parametrize("snippet", CURVES + TRANSFORMS)
def test_to_third_order(cases, snippet):
    cases.agree(snippet)


def test_a_cubic_grid_is_the_tensor_product_spline(cases):
    found = cases.objective(CUBIC_GRID).report()["found"]
    assert found[2:] == pytest.approx(0, abs=1e-12)
    assert found == pytest.approx(cases.plain(CUBIC_GRID), abs=1e-3)


@pytest.mark.parametrize(("snippet", "reason"), FAILURES.items())
def test_a_failure_is_nan_with_its_line_and_reason(cases, snippet, reason):
    cases.fails(snippet, reason)


@tmb.model
def through_everything(y, x, scale, u):
    curve = interpolate.CubicSpline(x, np.sin(x))(u) + np.interp(u, x, x**2)
    filtered = np.fft.irfft(np.fft.rfft(np.exp(u), 20) ** 2)[:10]
    size = np.linalg.eigvalsh(np.outer(u, u) + np.diag(x[:10]))[-1] + np.sort(u)[np.argsort(u)[0]]
    tmb.report(mean=(mean := scale * (curve + filtered + size)))
    return -tmb.dnorm(u, 0, 0.5, log=True).sum() - tmb.dnorm(y, mean, 1e-6, log=True).sum()


def test_a_table_lasts_as_long_as_its_objective_and_no_longer():
    def model(table, at):
        return table[int(at)] * at

    def resident_bytes():
        gc.collect()
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    if not Path("/proc/self/statm").exists():
        pytest.skip("it reads the memory in use as Linux tells it")
    table, sizes = np.arange(200_000.0), []
    first = tmb.make_adfun(model, {"table": table}, {"at": 2.5})
    for k in range(9):
        assert tmb.make_adfun(model, {"table": table + k}, {"at": 2.5}).fn([4.5]) == (4 + k) * 4.5
        sizes.append(resident_bytes())
    assert first.fn([7.5]) == 7 * 7.5
    assert sizes[-1] - sizes[2] < 3 * table.nbytes


def test_a_grid_needs_no_other_interpolant_in_its_model():
    grid = interpolate.RegularGridInterpolator(([0, 1], [0, 1]), [[0, 1], [2, 3.0]])
    assert tmb.make_adfun(lambda at: grid(at)[0], {}, {"at": [0.5, 0.25]}).fn() == 1.25


def test_a_simulation_follows_its_draws_through_look_ups_and_transforms():
    data = {"y": np.zeros(10), "x": np.linspace(-3, 3, 13)}
    obj = tmb.make_adfun(through_everything, data, {"scale": 2.0, "u": np.zeros(10)}, random=["u"])
    drawn = obj.simulate(np.r_[2, np.zeros(10)], seed=1)
    assert np.std(drawn["u"]) > 0.2
    assert drawn["y"] == pytest.approx(obj.report(np.r_[2, drawn["u"]])["mean"], abs=1e-5)
