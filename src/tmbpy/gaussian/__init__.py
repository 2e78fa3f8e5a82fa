"""Multivariate Gaussian densities, and the meshes of spatial models."""

from tmbpy.gaussian.densities import (
    dautoreg,
    dgmrf,
    dmvnorm,
    dseparable,
    rautoreg,
    rgmrf,
    rmvnorm,
    rseparable,
    unstructured_correlation,
)
from tmbpy.gaussian.mesh import Mesh

__all__ = [
    "Mesh",
    "dautoreg",
    "dgmrf",
    "dmvnorm",
    "dseparable",
    "rautoreg",
    "rgmrf",
    "rmvnorm",
    "rseparable",
    "unstructured_correlation",
]
