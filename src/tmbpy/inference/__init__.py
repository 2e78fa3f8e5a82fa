"""Estimates, standard errors and intervals from an objective."""

from tmbpy.inference.bootstrap import Bootstrap, bootstrap
from tmbpy.inference.consistency import Consistency, check_consistency
from tmbpy.inference.diagnosis import Finding
from tmbpy.inference.draws import joint_draws
from tmbpy.inference.fit import Fit, fit
from tmbpy.inference.importance import LaplaceCheck, check_laplace
from tmbpy.inference.mcmc import SamplingWarning, sample
from tmbpy.inference.multistart import MultiStart, multistart
from tmbpy.inference.performance import Performance, performance
from tmbpy.inference.profile import Profile, Profiles, ProfileWarning
from tmbpy.inference.residuals import ResidualWarning, one_step_predict
from tmbpy.inference.saving import load, save
from tmbpy.inference.sdreport import SdReport, sdreport
from tmbpy.inference.tasks import Failed
from tmbpy.inference.tmbprofile import tmbprofile, tmbroot

__all__ = [
    "Bootstrap",
    "Consistency",
    "Failed",
    "Finding",
    "Fit",
    "LaplaceCheck",
    "MultiStart",
    "Performance",
    "Profile",
    "ProfileWarning",
    "Profiles",
    "ResidualWarning",
    "SamplingWarning",
    "SdReport",
    "bootstrap",
    "check_consistency",
    "check_laplace",
    "fit",
    "joint_draws",
    "load",
    "multistart",
    "one_step_predict",
    "performance",
    "sample",
    "save",
    "sdreport",
    "tmbprofile",
    "tmbroot",
]
