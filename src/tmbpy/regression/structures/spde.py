"""A Matérn field of smoothness 1 on a mesh (Lindgren, Rue and Lindström, 2011).

With the vertices' masses C and the stiffness G, the field u solves (κ² C + G) u = noise, and is scaled so
that its variance is 1 far from the mesh's edge. Its range, where the correlation is 0.14, is √8 / κ.
"""

from typing import Any

import numpy as np
from scipy import sparse

from tmbpy.gaussian import Mesh
from tmbpy.regression.families.links import Range

#: The matrices whose sum, with the entries of a 2 × 2 diffusion as weights, is that diffusion.
AXES = ([[1, 0], [0, 0]], [[0, 1], [1, 0]], [[0, 0], [0, 1]])
ROUND = 1e-24  # keeps the derivatives of the ratio of ranges finite where that is 1


class _Ratios(Range):
    """Below 1 the axes only change places, so an interval that gets there ends."""

    def value(self, x: Any) -> Any:
        return np.exp(np.maximum(x, 0))


RATIOS = _Ratios(0, np.inf)


def elements(mesh: Mesh, is_anisotropic: bool) -> dict[str, Any]:
    """For `roots` × u, whose equation has a symmetric matrix and independent noise of one size."""
    roots = np.sqrt(mesh.mass(weighted=True))
    scale, mass = sparse.diags_array(1 / roots), sparse.diags_array(mesh.mass() / roots**2, format="csc")
    parts = map(mesh.stiffness, AXES) if is_anisotropic else [mesh.stiffness()]
    return {
        "roots": roots,
        "mass": mass,
        "stiffness": [sparse.csc_array(scale @ each @ scale) for each in parts],
    }


def _diffusion(given: Any, own: Any) -> Any:
    """The weights of the `AXES`."""
    if given["is_polar"]:
        mean, half, turn = np.cosh(own[-2]), np.sinh(own[-2]), np.radians(2 * own[-1])
        return [mean + half * np.cos(turn), half * np.sin(turn), mean - half * np.cos(turn)]
    return [np.exp(own[-2]), own[-1], (1 + own[-1] * own[-1]) * np.exp(-own[-2])]


def ellipse(given: Any, own: Any) -> Any:
    """The longest range over the shortest, and its direction in degrees from the first axis to the second."""
    xx, xy, yy = _diffusion(given, own)
    half = (xx - yy) / 2 + ROUND
    return [(xx + yy) / 2 + np.sqrt(half * half + xy * xy), np.degrees(np.arctan2(xy, half) / 2)]


def equation(given: Any, own: Any) -> Any:
    """Its matrix, and the deviation of its noise."""
    kappa = np.sqrt(8.0) * np.exp(-own[given["at_range"]])
    matrix = kappa * kappa * given["mass"]
    weights = _diffusion(given, own) if len(given["stiffness"]) > 1 else [1.0]
    for weight, part in zip(weights, given["stiffness"], strict=True):
        matrix = matrix + weight * part
    return matrix, np.sqrt(4 * np.pi) * kappa
