"""Fourier transforms, and convolutions."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.arrays import positive_axis
from tmbpy.compiler.dsl.table import provides
from tmbpy.functions.prebuilt import Prebuilt

fourier = Prebuilt("internal.fourier")


def in_both(name: str) -> Any:
    return provides(f"numpy.fft.{name}", f"scipy.fft.{name}")


def lanes(a: Any, n: Any, axis: Any) -> Any:
    """With that axis last, and cut or padded to the length n."""
    a = np.moveaxis(a, axis, -1)
    n = a.shape[-1] if n is None else n
    if n < 1:
        raise ValueError(f"a Fourier transform cannot have {n} points")
    return np.concatenate((a[..., :n], np.zeros((*a.shape[:-1], max(n - a.shape[-1], 0)))), -1)


def transformed(a: Any, norm: Any, inverse: Any) -> Any:
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError("norm must be 'backward', 'ortho' or 'forward'")
    power = 0.5 if norm == "ortho" else int(inverse != (norm == "forward"))
    return fourier(a, inverse) / a.shape[-1] ** power if power else fourier(a, inverse)


@provides("scipy.fftpack.fft")
def old_fft(x: Any, n: Any = None, axis: Any = -1) -> Any:
    return fft(x, n, axis)


@provides("scipy.fftpack.ifft")
def old_ifft(x: Any, n: Any = None, axis: Any = -1) -> Any:
    return ifft(x, n, axis)


@in_both("fft")
def fft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None, *, workers: Any = None) -> Any:
    return np.moveaxis(transformed(lanes(a, n, axis), norm, False), -1, axis)


@in_both("ifft")
def ifft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None, *, workers: Any = None) -> Any:
    return np.moveaxis(transformed(lanes(a, n, axis), norm, True), -1, axis)


@in_both("rfft")
def rfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None, *, workers: Any = None) -> Any:
    whole = transformed(lanes(np.asarray(a, float), n, axis), norm, False)
    return np.moveaxis(whole[..., : whole.shape[-1] // 2 + 1], -1, axis)


@in_both("irfft")
def irfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None, *, workers: Any = None) -> Any:
    n = 2 * (np.size(a, axis) - 1) if n is None else n
    # Each term of the missing half is the conjugate of one here, so it doubles that one's real part.
    terms = np.arange(n // 2 + 1)
    half = lanes(a, len(terms), axis) * np.where((terms == 0) | (2 * terms == n), 1, 2)
    return np.moveaxis(transformed(lanes(half, n, -1), norm, True).real, -1, axis)


def sizes_and_axes(a: Any, s: Any, axes: Any) -> Any:
    axes = range(-(np.ndim(a) if s is None else len(s)), 0) if axes is None else np.ravel(axes)
    sizes = [None] * len(axes) if s is None else [None if n == -1 else n for n in np.ravel(s)]
    return list(zip(sizes, axes, strict=True))


def along_each(transform: Any, a: Any, steps: Any, norm: Any) -> Any:
    for n, axis in steps:
        a = transform(a, n, axis, norm)
    return a


@in_both("fftn")
def fftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    return along_each(fft, a, sizes_and_axes(a, s, axes), norm)


@in_both("ifftn")
def ifftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    return along_each(ifft, a, sizes_and_axes(a, s, axes), norm)


@in_both("rfftn")
def rfftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    *others, (n, axis) = sizes_and_axes(a, s, axes)
    return along_each(fft, rfft(a, n, axis, norm), others, norm)


@in_both("irfftn")
def irfftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    *others, (n, axis) = sizes_and_axes(a, s, axes)
    return irfft(along_each(ifft, a, others, norm), n, axis, norm)


def provide_plane(name: str, transform: Any) -> None:
    @in_both(name)
    def on_plane(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
        return transform(a, s, axes, norm)


for each in (fftn, ifftn, rfftn, irfftn):
    provide_plane(each.__name__[:-1] + "2", each)


@in_both("fftfreq")
def fftfreq(n: Any, d: Any = 1.0) -> Any:
    return ((np.arange(n) + n // 2) % n - n // 2) / (n * d)


@in_both("rfftfreq")
def rfftfreq(n: Any, d: Any = 1.0) -> Any:
    return np.arange(n // 2 + 1) / (n * d)


def shifted(x: Any, axes: Any, sign: Any) -> Any:
    for axis in range(np.ndim(x)) if axes is None else np.ravel(axes):
        x = np.roll(x, sign * (np.size(x, axis) // 2), axis)
    return x


@in_both("fftshift")
def fftshift(x: Any, axes: Any = None) -> Any:
    return shifted(x, axes, 1)


@in_both("ifftshift")
def ifftshift(x: Any, axes: Any = None) -> Any:
    return shifted(x, axes, -1)


@provides("scipy.fft.next_fast_len")
def next_fast_len(target: Any, real: Any = False) -> Any:
    rest = target
    for factor in (2, 3, 5) if real else (2, 3, 5, 7, 11):
        while rest > 1 and rest % factor == 0:
            rest //= factor
    return target if rest <= 1 else next_fast_len(target + 1, real)


@provides("scipy.fft.dct")
def dct(x: Any, type: Any = 2, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    if type not in (2, 3):
        raise ValueError("in a model, a cosine transform has the type 2 or 3")
    x = lanes(x, n, axis)
    n = x.shape[-1]
    turns = 2 * np.exp(-0.5j * np.pi * np.arange(n) / n)
    turns[0] = np.sqrt(2) if norm == "ortho" else 2 if type == 2 else 1
    y = fft(x if type == 2 else x * turns, 2 * n, -1, norm)[..., :n]
    return np.moveaxis((y * turns if type == 2 else y).real, -1, axis)


@provides("scipy.fft.idct")
def idct(x: Any, type: Any = 2, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    return dct(
        x, 5 - type, n, axis, {None: "forward", "backward": "forward", "forward": None}.get(norm, norm)
    )


def provide_cosines(name: str, transform: Any) -> None:
    @provides(f"scipy.fft.{name}")
    def along_all(x: Any, type: Any = 2, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
        return along_each(lambda a, *rest: transform(a, type, *rest), x, sizes_and_axes(x, s, axes), norm)


provide_cosines("dctn", dct)
provide_cosines("idctn", idct)


@provides("scipy.signal.fftconvolve", "scipy.signal.oaconvolve")
def fftconvolve(in1: Any, in2: Any, mode: Any = "full", axes: Any = None) -> Any:
    a, b = np.asarray(in1), np.asarray(in2)
    if a.ndim != b.ndim or mode not in ("full", "same", "valid"):
        raise ValueError("a convolution takes arrays of one rank, and the mode 'full', 'same' or 'valid'")
    axes = range(a.ndim) if axes is None else [positive_axis(axis, a.ndim) for axis in np.ravel(axes)]
    window = [slice(None)] * a.ndim
    for axis in axes:
        n, m = a.shape[axis], b.shape[axis]
        first = 0 if mode == "full" else (m - 1) // 2 if mode == "same" else min(n, m) - 1
        window[axis] = slice(
            first, n + m - 1 if mode == "full" else first + n if mode == "same" else max(n, m)
        )
    return convolved(a, b, axes)[tuple(window)]


def convolved(a: Any, b: Any, axes: Any) -> Any:
    """In full. Sums keep the digits of small results, and keep distant random effects apart."""
    longest_summed = 100
    short, long = sorted([a, b], key=lambda x: np.prod([x.shape[axis] for axis in axes]))
    reach = [n if axis in axes else 1 for axis, n in enumerate(short.shape)]
    if np.prod(reach) > longest_summed:
        sizes = [next_fast_len(a.shape[axis] + b.shape[axis] - 1, True) for axis in axes]
        full = ifftn(fftn(a, sizes, axes) * fftn(b, sizes, axes), axes=axes)
        return full if np.iscomplexobj([a, b]) else full.real
    full = None
    for place in np.ndindex(*reach):
        term = (
            long
            * short[tuple([slice(k, k + 1 if n > 1 else None) for k, n in zip(place, reach, strict=True)])]
        )
        if full is None:
            full = np.zeros(np.add(term.shape, reach) - 1, (term * 1.0).dtype)
        full[tuple([slice(k, k + n) for k, n in zip(place, term.shape, strict=True)])] += term
    return full


@provides("scipy.signal.convolve")
def convolve(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    return fftconvolve(in1, in2, mode)


@provides("scipy.signal.convolve2d")
def convolve2d(in1: Any, in2: Any, mode: Any = "full", boundary: Any = "fill", fillvalue: Any = 0) -> Any:
    if mode == "valid" or (boundary == "fill" and fillvalue == 0):
        return fftconvolve(in1, in2, mode)
    wider = np.asarray(in1)
    for axis, (n, m) in enumerate(zip(np.shape(in1), np.shape(in2), strict=True)):
        places = np.arange(1 - m, n + m - 1) if mode == "full" else np.arange(-(m // 2), n + (m - 1) // 2)
        mirrored = np.minimum(places % (2 * n), (-1 - places) % (2 * n))
        wider = np.take(wider, {"fill": mirrored, "symm": mirrored, "wrap": places % n}[boundary], axis)
        if boundary == "fill":
            wider = np.where(np.expand_dims(places == mirrored, 1 - axis), wider, fillvalue)
    return fftconvolve(wider, in2, "valid")


@provides("scipy.signal.correlate")
def correlate(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    return fftconvolve(in1, np.conj(np.flip(in2)), mode)
