"""What can be doubtful about the end of a fit."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

#: An estimate on a bound, or a variance of zero, is still the maximum of the likelihood.
Harmless = Literal["bound", "zero variance", "several modes"]
Fatal = Literal["lesser mode", "infinite", "not identified", "not a minimum", "jump", "unfinished"]
Kind = Harmless | Fatal


@dataclass(frozen=True)
class Finding:
    kind: Kind
    parameters: list[str]
    text: str

    @property
    def is_fatal(self) -> bool:
        """Whether it keeps a fit from having converged."""
        return self.kind in get_args(Fatal)


def named(findings: Iterable[Finding], *kinds: Kind) -> list[str]:
    """The parameters of the findings of these kinds."""
    return [label for finding in findings if finding.kind in kinds for label in finding.parameters]
