"""Times `ode_mixed` written with solve_ivp, beside its fixed steps, and beside Diffrax if installed."""

import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp
from workloads import generate

import tmbpy as tmb


@tmb.model
def ode_mixed(
    conc: Any, dose: Any, times: Any, mu: Any, log_km: Any, log_sd: Any, log_cv: Any, b: Any
) -> Any:
    def slope(t: Any, y: Any, ka: Any, vmax: Any, half: Any) -> Any:
        return [-ka * y[0], ka * y[0] - vmax * y[1] / (half + y[1])]

    nll = -tmb.dnorm(b, 0, np.exp(log_sd), log=True).sum()
    for i in range(len(dose)):
        ka, volume, vmax = np.exp(mu + b[i])
        rates = ka, vmax, np.exp(log_km) * volume
        blood = solve_ivp(slope, (0, times[-1]), [dose[i], 0], t_eval=times, args=rates, rtol=1e-6).y[1]
        nll -= tmb.dnorm(np.log(conc[i]), np.log(blood / volume), np.exp(log_cv), log=True).sum()
    return nll


def by_diffrax(conc: Any, dose: Any, times: Any) -> Callable[[Any], Any]:
    """The same joint value and gradient, by Tsit5. Each subject is differentiated forwards, by 3 rates."""
    import diffrax
    import jax
    import jax.numpy as jnp
    from jax.scipy.stats import norm

    jax.config.update("jax_enable_x64", True)

    def slope(t: Any, y: Any, rates: Any) -> Any:
        ka, vmax, half = rates
        return jnp.array([-ka * y[0], ka * y[0] - vmax * y[1] / (half + y[1])])

    def solved(rates: Any, given: Any) -> Any:
        blood = diffrax.diffeqsolve(
            diffrax.ODETerm(slope),
            diffrax.Tsit5(),
            0,
            times[-1],
            None,
            jnp.array([given, 0]),
            rates,
            saveat=diffrax.SaveAt(ts=times),
            stepsize_controller=diffrax.PIDController(rtol=1e-6, atol=1e-6),
            adjoint=diffrax.ForwardMode(),
        ).ys[:, 1]
        return blood, blood

    def joint(p: Any) -> Any:
        ka, volume, vmax = jnp.exp(p["mu"] + p["b"]).T
        rates = jnp.stack([ka, vmax, jnp.exp(p["log_km"]) * volume], 1)
        fixed = jax.lax.stop_gradient(rates)
        slopes, blood = jax.vmap(jax.jacfwd(solved, has_aux=True))(fixed, dose)
        mean = jnp.log((blood + jnp.einsum("itk,ik->it", slopes, rates - fixed)) / volume[:, None])
        effects = norm.logpdf(p["b"], 0, jnp.exp(p["log_sd"])).sum()
        return -effects - norm.logpdf(jnp.log(conc), mean, jnp.exp(p["log_cv"])).sum()

    compiled = jax.jit(jax.value_and_grad(joint))
    return lambda p: jax.block_until_ready(compiled(p))


def least_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    stepped, start, random = generate("ode_mixed")
    solved = {
        "conc": stepped["conc"],
        "dose": stepped["dose"],
        "times": stepped["h"] * np.cumsum(stepped["steps"]),
    }

    def fit(model: Any, data: Any) -> None:
        obj = tmb.make_adfun(model, data, start, random=random, threads=1)
        assert tmb.fit(obj).converged
        tmb.sdreport(obj)

    template = Path(__file__).parent / "models" / "ode_mixed.cpp"
    print(f"fit with solve_ivp    {least_seconds(lambda: fit(ode_mixed, solved), 5):.3f} s")
    print(f"fit with fixed steps  {least_seconds(lambda: fit(template, stepped), 5):.3f} s")

    joint = tmb.make_adfun(ode_mixed, solved, start, random=random, threads=1).joint
    points = joint.par + np.random.default_rng(0).normal(0, 0.2, (20, joint.par.size))
    works = {"tmbpy": lambda: [joint.fn_gr(x) for x in points]}
    if find_spec("diffrax"):
        peer, named = by_diffrax(**solved), [joint.unpack(x) for x in points]
        value, gradient = peer(named[0])
        np.testing.assert_allclose(value, joint.fn(points[0]), rtol=1e-4)
        np.testing.assert_allclose(gradient["mu"], joint.unpack(joint.gr(points[0]))["mu"], rtol=1e-3)
        works["Diffrax"] = lambda: [peer(p) for p in named]
    rounds = [[least_seconds(work, 3) for work in works.values()] for _ in range(20)]
    for name, seconds in zip(works, np.min(rounds, 0) / len(points), strict=True):
        print(f"joint value and gradient, {name:8} {1000 * seconds:.3f} ms")
    if len(works) > 1:  # a shared machine changes its pace, so each round is compared within itself
        ratios = np.quantile([theirs / ours for ours, theirs in rounds], [0.5, 0.25, 0.75])
        print("Diffrax takes {:.1f} times as long, with quartiles {:.1f} and {:.1f}".format(*ratios))


if __name__ == "__main__":
    main()
