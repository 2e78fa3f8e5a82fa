"""Multivariate Gaussian densities, and the meshes of spatial models."""

from tmbpy.gaussian import densities
from tmbpy.gaussian.densities import *  # noqa: F403
from tmbpy.gaussian.mesh import Mesh

__all__ = ["Mesh"]
__all__ += densities.__all__
