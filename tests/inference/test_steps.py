"""The algebra of the outer search, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tmbpy._core import damped_step
from tmbpy.inference.fitting.step import Secants


def problem(size):
    rng = np.random.default_rng(size)
    root = rng.normal(size=(size, 2 * size)) * 10.0 ** rng.integers(-5, 5, (size, 1))
    return root @ root.T, root @ rng.normal(size=2 * size), np.arange(size) != 1


@pytest.mark.parametrize("size", [1, 5, 130])
def test_a_step_is_newtons_until_it_passes_an_axis(size):
    model, gradient, free = problem(size)
    block, newton = model[free][:, free], damped_step(model, gradient, free)
    assert_allclose(block @ newton[free], -gradient[free], rtol=1e-8)
    assert_allclose(damped_step(model, gradient, free, np.abs(newton) + ~free), newton, rtol=1e-8)

    axes = np.abs(newton) / 10 + ~free
    step = damped_step(model, gradient, free, axes)
    shifts = -((model @ step + gradient) * axes**2)[free] / step[free]
    assert shifts[0] > 0 and not step[~free].any() and 0.5 < np.abs(step / axes).max() < 1.05
    assert_allclose(shifts, shifts[0], rtol=1e-5)


def test_a_singular_model_gives_a_step_and_sizes_must_match():
    free = np.ones(2, bool)
    assert damped_step(np.ones((2, 2)), [1, 1], free).sum() == pytest.approx(-1)
    with pytest.raises(ValueError, match="sizes"):
        damped_step(np.eye(3), [1, 1], free)


def test_secants_keep_the_model_convex_and_true_to_the_last_step():
    rng, secants, model = np.random.default_rng(0), Secants(), np.eye(4)
    truth = np.diag([1.0, 2, 3, 4]) + 0.3
    for step in rng.normal(size=(40, 4)):
        model = secants.update(model, step, truth @ step, is_taken=True)
        assert_allclose(model @ step, truth @ step)
    assert_allclose(model, truth, atol=1e-4)
    assert np.linalg.eigvalsh(secants.update(model, step, -step, is_taken=True))[0] > 0
    assert secants.update(model, step, -step, is_taken=False) is model
