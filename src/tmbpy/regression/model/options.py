"""What a fit is asked to do beyond its formulas. A design carries it, so that any refit does the same."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class Options:
    disp_link: str = "log"
    #: "observed" or "expected".
    information: str = "observed"
    #: "corrected" or "reduced", if the estimates are adjusted.
    bias: str | None = None
    #: By the name of each quantity that has one, such as "normal(0, 3)".
    priors: dict[str, str] = field(default_factory=dict)
    #: By the parameters of `Glmm.obj`: each entry's rank among the free values, or -1 where it is fixed.
    codes: dict[str, np.ndarray] = field(default_factory=dict)
    #: Likewise, the values at which they start, or are fixed.
    start: dict[str, np.ndarray] = field(default_factory=dict)
    #: The nodes in each dimension, or "auto".
    quadrature: int | str = 1

    def is_fixed(self, parameter: str, position: int) -> bool:
        return parameter in self.codes and bool(self.codes[parameter][position] < 0)

    def ties(self, parameter: str, size: int) -> np.ndarray:
        """A column for each free value, with 1 in the entries that take it."""
        codes = self.codes.get(parameter, np.arange(size))
        return (codes[:, None] == np.arange(codes.max(initial=-1) + 1)) * 1.0

    def free(self, parameter: str, size: int) -> np.ndarray:
        """For each free value, the first entry that takes it."""
        codes, first = np.unique(self.codes.get(parameter, np.arange(size)), return_index=True)
        return first[codes >= 0]
