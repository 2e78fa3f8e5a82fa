"""Times one value and gradient of `hidden_markov` beside JAX's compiled `lax.scan`, in float64 on one core.

JAX is optional: `pip install jax`. Compilation is outside both timings. Exits 1 if the answers differ.
"""

import argparse
import importlib.util
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import workloads

import tmbpy as tmb

MODELS = Path(__file__).resolve().parent / "models"
Function = Callable[[np.ndarray], tuple[float, np.ndarray]]


def in_jax(y: np.ndarray, states: int) -> Function:
    """The densities are taken outside the scan, which is JAX's faster way."""
    import jax
    import jax.numpy as jnp
    from jax.scipy.stats import gamma

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_platforms", "cpu")
    moves = np.nonzero(1 - np.eye(states))

    def nll(theta: jax.Array, y: jax.Array) -> jax.Array:
        mean, shape, odds = jnp.split(jnp.exp(theta), [states, 2 * states])
        P = jnp.eye(states).at[moves].set(odds)
        P /= P.sum(axis=1, keepdims=True)

        def step(belief: jax.Array, density: jax.Array) -> tuple[jax.Array, jax.Array]:
            weights = belief @ P * density
            total = weights.sum()
            return weights / total, total

        densities = gamma.pdf(y[:, None], shape, scale=mean / shape)
        _, totals = jax.lax.scan(step, jnp.full(states, 1 / states), densities)
        return -jnp.log(totals).sum()

    compiled, on_device = jax.jit(jax.value_and_grad(nll)), jnp.asarray(y)
    return lambda theta: jax.block_until_ready(compiled(theta, on_device))


def median_seconds(function: Function, points: np.ndarray) -> float:
    seconds = []
    for theta in points:
        began = time.perf_counter()
        function(theta)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the length of the series")
    parser.add_argument("--calls", type=int, default=100, help="of which the median counts")
    args = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):  # XLA sizes its thread pools by the cores that it may use
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    data, start, _ = workloads.generate("hidden_markov", args.scale)
    functions: dict[str, Function] = {}
    if importlib.util.find_spec("jax"):
        functions["JAX"] = in_jax(data["y"], len(start["log_mean"]))
    else:
        print("skipping JAX, which is not installed", file=sys.stderr)
    for name, file in {"template": "hidden_markov.cpp", "Python": "hidden_markov.py"}.items():
        obj = tmb.make_adfun(MODELS / file, data, start, threads=1)
        functions[name] = lambda theta, obj=obj: (obj.fn(theta), obj.gr(theta))

    # Each call has a new point, so that no answer is remembered.
    first, *points = obj.par + np.random.default_rng(1).normal(0, 0.01, (args.calls + 1, obj.par.size))
    answers, seconds = [], {}
    for name, function in functions.items():
        answers.append(np.append(*function(first)))
        seconds[name] = median_seconds(function, np.array(points))
        ratio = (
            f", {seconds['JAX'] / seconds[name]:.2f} times JAX's speed"
            if "JAX" in seconds and name != "JAX"
            else ""
        )
        print(f"{name:10}{1000 * seconds[name]:8.2f} ms{ratio}")
    if not np.allclose(answers, answers[0], rtol=1e-8):
        print("the values or gradients differ", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
