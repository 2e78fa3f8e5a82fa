"""NumPy's functions that make, join and rearrange arrays."""

import itertools
from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.primitives import strided_view
from tmbpy.compiler.dsl.table import provides


def positive_axis(axis: Any, rank: Any) -> Any:
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of bounds for an array of dimension {rank}")
    return axis % rank


def along(a: Any, axis: Any, index: Any) -> Any:
    """The subscript that applies `index` to one axis."""
    return (*[slice(None)] * positive_axis(axis, a.ndim), index)


def as_vector_if(a: Any, axis: Any) -> Any:
    """NumPy flattens an array if it is given no axis."""
    return (np.ravel(a), 0) if axis is None else (np.asarray(a), axis)


@provides("numpy.size")
def size(a: Any, axis: Any = None) -> Any:
    return np.asarray(a).size if axis is None else np.shape(a)[positive_axis(axis, np.ndim(a))]


@provides("numpy.linspace")
def linspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True, retstep: Any = False) -> Any:
    span = np.asarray(stop) - np.asarray(start)
    step = span / max(num - 1 if endpoint else num, 1)
    points = np.multiply.outer(np.arange(len(np.zeros(num))), step) + start
    if endpoint and num > 1:
        points[-1] = stop
    return (points, step) if retstep else points


@provides("numpy.logspace")
def logspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True, base: Any = 10.0) -> Any:
    return base ** np.linspace(start, stop, num, endpoint)


@provides("numpy.geomspace")
def geomspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Any:
    return start * np.divide(stop, start) ** np.linspace(0 * start * stop, 1, num, endpoint)


@provides("numpy.identity")
def identity(n: Any, dtype: Any = None) -> Any:
    return np.eye(n, dtype=dtype)


@provides("numpy.fromiter")
def fromiter(iter: Any, dtype: Any, count: Any = -1) -> Any:
    return np.array(list(iter), dtype)[: count if count >= 0 else None]


@provides("numpy.atleast_1d")
def atleast_1d(a: Any, /, *more: Any) -> Any:
    if more:
        return tuple([atleast_1d(x) for x in (a, *more)])
    return np.asarray(a) if np.ndim(a) else np.reshape(a, 1)


@provides("numpy.atleast_2d")
def atleast_2d(a: Any, /) -> Any:
    return np.asarray(a) if np.ndim(a) > 1 else np.reshape(a, (1, -1))


@provides("numpy.expand_dims")
def expand_dims(a: Any, axis: Any) -> Any:
    shape, axes = list(np.shape(a)), np.ravel(axis)
    for k in sorted([positive_axis(k, len(shape) + len(axes)) for k in axes]):
        shape.insert(k, 1)
    return np.reshape(a, shape)


@provides("numpy.squeeze", "ndarray.squeeze", labels="rearranges")
def squeeze(a: Any, axis: Any = None) -> Any:
    shape = np.shape(a)
    if axis is None:
        return np.reshape(a, [n for n in shape if n != 1])
    dropped = [positive_axis(k, len(shape)) for k in np.ravel(axis)]
    return np.reshape(a, [n for k, n in enumerate(shape) if k not in dropped])


@provides("numpy.swapaxes", "ndarray.swapaxes")
def swapaxes(a: Any, axis1: Any, axis2: Any) -> Any:
    order = list(range(np.ndim(a)))
    i, j = positive_axis(axis1, len(order)), positive_axis(axis2, len(order))
    order[i], order[j] = j, i
    return np.transpose(a, order)


@provides("numpy.moveaxis")
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    order = list(range(np.ndim(a)))
    order.insert(positive_axis(destination, np.ndim(a)), order.pop(positive_axis(source, np.ndim(a))))
    return np.transpose(a, order)


@provides("numpy.broadcast_arrays")
def broadcast_arrays(*arrays: Any) -> Any:
    shape = np.broadcast_shapes(*[np.shape(a) for a in arrays])
    return tuple([np.broadcast_to(a, shape) for a in arrays])


@provides("numpy.stack")
def stack(arrays: Any, axis: Any = 0) -> Any:
    joined = np.array(arrays)
    return np.moveaxis(joined, 0, axis).copy() if axis else joined


@provides("numpy.vstack")
def vstack(tup: Any) -> Any:
    return np.concatenate([np.atleast_2d(a) for a in tup])


@provides("numpy.hstack")
def hstack(tup: Any) -> Any:
    parts = [np.atleast_1d(a) for a in tup]
    return np.concatenate(parts, axis=int(len(parts) > 0 and parts[0].ndim > 1))


@provides("numpy.column_stack")
def column_stack(tup: Any) -> Any:
    return np.concatenate([a if np.ndim(a) > 1 else np.reshape(a, (-1, 1)) for a in tup], axis=1)


@provides("numpy.dstack")
def dstack(tup: Any) -> Any:
    return np.concatenate([a if np.ndim(a) > 2 else np.atleast_2d(a)[:, :, None] for a in tup], axis=2)


@provides("numpy.block")
def block(arrays: Any) -> Any:
    if not isinstance(arrays[0], list):
        return np.hstack(arrays)
    return np.concatenate(
        [np.concatenate([np.atleast_2d(a) for a in row], axis=-1) for row in arrays], axis=-2
    )


@provides("internal.r_")
def r_(parts: Any) -> Any:
    return np.concatenate([np.atleast_1d(a) for a in parts])


@provides("numpy.append")
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return np.concatenate((arr, values), axis=axis)


@provides("numpy.insert")
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    a, axis = as_vector_if(arr, axis)
    a = np.moveaxis(a, axis, 0)
    if np.ndim(obj):
        raise TypeError("in a model, np.insert takes a single position")
    if not -len(a) <= obj <= len(a):
        raise IndexError(f"the index {obj} is out of bounds for size {len(a)}")
    added = np.array(values, a.dtype, ndmin=a.ndim)
    added = np.broadcast_to(added, (len(added), *a.shape[1:]))
    return np.moveaxis(np.concatenate((a[:obj], added, a[obj:])), 0, axis)


@provides("numpy.delete", takes_index=True)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    a, axis = as_vector_if(arr, axis)
    kept = np.ones(np.size(a, axis), bool)
    kept[obj] = False
    return a[along(a, axis, kept)]


@provides("numpy.take", "ndarray.take", labels="takes", takes_index=True)
def take(a: Any, indices: Any, axis: Any = None) -> Any:
    a, axis = as_vector_if(a, axis)
    return a[along(a, axis, indices)].copy()


@provides("numpy.take_along_axis")
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    return arr[index_along(arr, indices, axis)]


@provides("numpy.put_along_axis", changes=True)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    arr[index_along(arr, indices, axis)] = values


def index_along(arr: Any, indices: Any, axis: Any) -> Any:
    if np.ndim(indices) != arr.ndim:
        raise ValueError("the indices must have as many dimensions as the array")
    index = list(np.ix_(*[np.arange(n) for n in arr.shape]))
    index[positive_axis(axis, arr.ndim)] = indices
    return tuple(index)


@provides("numpy.split")
def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    if np.ndim(indices_or_sections) == 0 and np.size(ary, axis) % indices_or_sections:
        raise ValueError("the array does not split into equal parts")
    return np.array_split(ary, indices_or_sections, axis)


@provides("numpy.hsplit")
def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return np.split(ary, indices_or_sections, int(np.ndim(ary) > 1))


@provides("numpy.vsplit")
def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    return np.split(ary, indices_or_sections)


@provides("numpy.array_split")
def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    ary = np.asarray(ary)
    n, cuts = np.size(ary, axis), indices_or_sections
    if np.ndim(cuts) == 0:
        cuts = [k * (n // cuts) + min(k, n % cuts) for k in range(1, cuts)]
    return [
        ary[along(ary, axis, slice(start, stop))] for start, stop in zip([0, *cuts], [*cuts, n], strict=True)
    ]


@provides("numpy.tile")
def tile(A: Any, reps: Any) -> Any:
    a = np.array(A, ndmin=np.size(reps))
    for axis, count in enumerate(np.ravel(reps), a.ndim - np.size(reps)):
        a = np.take(a, np.arange(a.shape[axis] * count) % a.shape[axis], axis)
    return a


@provides("numpy.repeat", "ndarray.repeat", labels="rearranges")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a, axis = as_vector_if(a, axis)
    counts = np.broadcast_to(repeats, np.size(a, axis))
    if (counts < 0).any():
        raise ValueError("repeats may not contain negative values")
    return a[
        along(a, axis, np.searchsorted(counts.cumsum(), np.arange(len(np.zeros(counts.sum()))), "right"))
    ]


@provides("numpy.flip", labels="rearranges")
def flip(m: Any, axis: Any = None) -> Any:
    m = np.asarray(m)
    for k in range(m.ndim) if axis is None else np.ravel(axis):
        m = m[along(m, k, slice(None, None, -1))]
    return m


@provides("numpy.flipud")
def flipud(m: Any) -> Any:
    return np.asarray(m)[::-1]


@provides("numpy.fliplr")
def fliplr(m: Any) -> Any:
    return np.asarray(m)[:, ::-1]


@provides("numpy.roll")
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    b, axis = as_vector_if(a, axis)
    for k, places in zip(*np.broadcast_arrays(np.ravel(axis), shift), strict=True):
        b = np.take(b, (np.arange(np.size(b, k)) - places) % np.size(b, k), k)
    return b.reshape(np.shape(a))


@provides("numpy.pad")
def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Any:
    if mode not in ("constant", "edge", "wrap"):
        raise ValueError("in a model, np.pad has the modes 'constant', 'edge' and 'wrap'")
    a = np.asarray(array)
    fills = np.broadcast_to(constant_values, (a.ndim, 2))
    for axis, (before, after) in enumerate(np.broadcast_to(pad_width, (a.ndim, 2))):
        n = a.shape[axis]
        if mode == "constant":
            ends = [
                np.full((*a.shape[:axis], width, *a.shape[axis + 1 :]), fill, a.dtype)
                for width, fill in zip((before, after), fills[axis], strict=True)
            ]
            a = np.concatenate((ends[0], a, ends[1]), axis)
        else:
            places = np.arange(-before, n + after)
            a = np.take(a, places % n if mode == "wrap" else np.clip(places, 0, n - 1), axis)
    return a


@provides("numpy.ix_")
def ix_(*args: Any) -> Any:
    picks = [np.nonzero(a)[0] if np.asarray(a).dtype == bool else a for a in args]
    return tuple(
        [np.reshape(a, [-1 if k == axis else 1 for k in range(len(args))]) for axis, a in enumerate(picks)]
    )


@provides("numpy.meshgrid")
def meshgrid(*xi: Any, indexing: Any = "xy") -> Any:
    grids = np.broadcast_arrays(*np.ix_(*[np.ravel(x) for x in xi]))
    return tuple(
        [(grid.swapaxes(0, 1) if indexing == "xy" and len(xi) > 1 else grid).copy() for grid in grids]
    )


@provides("numpy.indices")
def indices(dimensions: Any) -> Any:
    return np.array(np.broadcast_arrays(*np.ix_(*[np.arange(n) for n in dimensions])))


@provides("numpy.ndindex")
def ndindex(*shape: Any) -> Any:
    return itertools.product(*[range(n) for n in np.ravel(shape)])


@provides("numpy.ndenumerate")
def ndenumerate(arr: Any) -> Any:
    return zip(np.ndindex(np.shape(arr)), np.ravel(arr), strict=True)


@provides("numpy.flatnonzero")
def flatnonzero(a: Any) -> Any:
    return np.nonzero(np.ravel(a))[0]


@provides("numpy.argwhere")
def argwhere(a: Any) -> Any:
    return np.transpose(np.nonzero(a))


@provides("numpy.ravel_multi_index")
def ravel_multi_index(multi_index: Any, dims: Any, *, order: Any = "C") -> Any:
    return np.arange(np.prod(dims)).reshape(dims, order=order)[tuple(multi_index)]


@provides("numpy.unravel_index")
def unravel_index(indices: Any, shape: Any, order: Any = "C") -> Any:
    return tuple([places.ravel(order)[indices] for places in np.indices(shape)])


@provides("numpy.lib.stride_tricks.sliding_window_view")
def sliding_window_view(x: Any, window_shape: Any, axis: Any = None) -> Any:
    if axis is None and np.ndim(x) != 1:
        raise ValueError("in a model, a window slides along one axis")
    axis = positive_axis(axis or 0, np.ndim(x))
    if not 1 <= window_shape <= np.size(x, axis):
        raise ValueError("the window is empty, or longer than the array")
    shape = [n - window_shape + 1 if k == axis else n for k, n in enumerate(np.shape(x))]
    return strided_view(x, [*shape, window_shape], [*range(len(shape)), axis], False)
