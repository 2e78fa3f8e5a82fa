"""Where an objective spends its time, and which lines of its model take the general path."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

from tmbpy import _core
from tmbpy.errors import located
from tmbpy.inference.display import Displayed, pd
from tmbpy.objective import Objective

MOST_LINES = 5  # the rest are seldom worth rewriting


@dataclass(frozen=True, repr=False)
class Performance(Displayed):
    model: str
    #: `calls` and `seconds` by phase, so far, on the calling thread.
    phases: pd.DataFrame
    #: The sizes of the plan's parts.
    plan: dict[str, Any]
    #: Messages that point to the lines whose summands take the general path, the commonest first.
    general_lines: list[str]

    def _display(self) -> tuple[list[str], pd.DataFrame]:
        plan = self.plan
        terms = sum(batch["terms"] for batch in plan["batches"])
        paragraphs = [
            f"Performance of {self.model}, which has {plan['operations']:,} distinct operations",
            f"Batched terms: {terms:,}, with {len(plan['batches']):,} distinct formulas. "
            f"Operations free of random effects: {plan['coefficient_operations']:,}.",
        ]
        if "factor_method" in plan:
            paragraphs.append(
                f"The inner Hessian has {plan['hessian_entries']:,} entries, and its "
                f"{plan['factor_method']} factor {plan['factor_entries']:,}."
            )
        if plan["compiled_operations"]:
            paragraphs.append(f"Operations in the compiled steps of loops: {plan['compiled_operations']:,}.")
        if not plan["general_summands"]:
            return [*paragraphs, "Nothing takes the general path."], self.phases
        directions = f", swept in {plan['directions']:,} directions" if "directions" in plan else ""
        paragraphs.append(
            f"On the general path: {plan['general_summands']:,} summands of "
            f"{plan['general_operations']:,} operations{directions}. Pieces for threads: {plan['pieces']:,}."
        )
        return [*paragraphs, *self.general_lines], self.phases


def performance(obj: Objective) -> Performance:
    """Says where evaluating `obj` has spent its time, and which of the model's lines could not be batched.

    Finding those lines records the model again.
    """
    evaluator = obj.evaluator
    plan = evaluator.recording.plan.describe()
    times = {"set-up": (1, obj.setup_seconds), **evaluator.workspace.profile()}
    phases = pd.DataFrame(times.values(), list(times), ["calls", "seconds"]).query("calls > 0")
    places = _core.locate_general_path(obj.model, obj.start) if plan["general_summands"] else []
    counts = Counter(located("", *place) for place in places)
    lines = [
        f"About {count / len(places):.0%} of them come from:{line}"
        for line, count in counts.most_common(MOST_LINES)
        if line
    ]
    return Performance(obj.problem.program.name, phases, plan, lines)
