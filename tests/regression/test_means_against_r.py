"""Against emmeans 2.0.4, car 3.1.5, lmerTest 3.2.1, pbkrtest 0.5.5, mmrm 0.3.18 and sandwich 3.1.3."""

import numpy as np
import pytest
from means_cases import CALLS, fitted, recorded, trial
from numpy.testing import assert_allclose


@pytest.mark.parametrize(("name", "call"), [(name, call) for name in CALLS for call in CALLS[name]])
def test_tables_are_those_of_r(name, call):
    ours = eval(f"fit.{call}", {"fit": fitted(name), "trial": trial})
    theirs = {key: np.array(values, dtype=float) for key, values in recorded()[f"{name}.{call}"].items()}
    assert len(theirs) > 1
    for column, values in theirs.items():
        if column in ("estimate", "lower", "upper"):
            assert_allclose((ours[column] - values) / theirs["std_error"], 0, atol=5e-3, err_msg=column)
        else:
            assert_allclose(ours[column], values, rtol=1e-2 if column == "p" else 2e-3, err_msg=column)
