"""Times `ode_mixed` written with solve_ivp, beside the fixed steps of its template."""

import time
from collections.abc import Callable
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

    joint = tmb.make_adfun(ode_mixed, solved, start, threads=1)
    points = joint.par + np.random.default_rng(0).normal(0, 0.2, (20, joint.par.size))
    seconds = least_seconds(lambda: [(joint.fn(x), joint.gr(x)) for x in points], 200) / len(points)
    print(f"joint value and gradient  {1000 * seconds:.3f} ms")


if __name__ == "__main__":
    main()
