"""Studies that simulate many data sets, and make an object on each."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.inference.progress import Progress
from tmbpy.inference.tasks import Failed, Result, run_tasks
from tmbpy.objective import Objective
from tmbpy.objective.simulation import Names, require_effects_drawn


class Study:
    def __init__(
        self, obj: Objective, count: int, par: Any, hold: bool | Names, observed: Names | None
    ) -> None:
        """Simulates once, so that a model that cannot fails here and not in every replicate."""
        if count < 2:
            raise ValueError(f"A study needs at least 2 replicates, not {count}")
        #: All free parameters: the truth.
        self.x = x = obj.all_parameters(par)
        self.count, self.recipe = count, obj.recipe(x, hold, observed)
        first = self.recipe.draw(obj.problem, obj.layout, x, 0)
        #: The data items and random effects that are drawn.
        self.drawn = first.drawn
        for name, kept in obj.layout.unpack(first.x).items():
            is_templates = name in self.recipe.given and not obj.problem.program.shows_densities
            if is_templates and not np.array_equal(np.ravel(kept, "F"), np.ravel(first.values[name], "F")):
                raise model_error(
                    ValueError,
                    f"SIMULATE draws elements of {name} that map fixes or ties, unlike the model",
                )
        if not obj.problem.data.keys() & first.drawn:
            raise model_error(
                ValueError,
                f"{obj.problem.program.name} simulates none of its data. A model's own draw counts when "
                "it is reported under the data item's name, as in SIMULATE { y = rpois(mean); REPORT(y); }",
            )
        require_effects_drawn(obj.problem, obj.layout, x, hold)

    def replicate(self, obj: Objective, seed: np.random.SeedSequence, **changes: Any) -> Objective:
        """The object on new data. It starts at the truth, and at the random effects that were drawn."""
        simulated = self.recipe.draw(obj.problem, obj.layout, self.x, seed)
        truth = {name: np.asarray(values) for name, values in obj.layout.unpack(simulated.x).items()}
        parameters = {**obj.problem.parameters, **truth}
        return Objective(replace(simulated.problem, parameters=parameters, **changes))

    def run(
        self, task: Callable[..., Result], obj: Objective, seed: Any, executor: Executor | None, bar: Progress
    ) -> list[Result | Failed]:
        """`task(obj, study, seed)` for each replicate. The k-th seed does not depend on their count."""
        seeds = np.random.SeedSequence(np.random.default_rng(seed).integers(2**63)).spawn(self.count)
        return run_tasks(task, obj, [(self, each) for each in seeds], executor, bar)


def failure_notes(failures: dict[int, Failed], count: int) -> list[str]:
    return [
        f"{len(failures)} of {count} replicates failed. Replicate {number}: {failure}"
        for number, failure in list(failures.items())[:1]
    ]
