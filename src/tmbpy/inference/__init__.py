"""Estimates, standard errors and intervals from an objective."""

from tmbpy.inference.checks.consistency import Consistency, check_consistency
from tmbpy.inference.checks.importance import LaplaceCheck, check_laplace
from tmbpy.inference.checks.residuals import ResidualWarning, one_step_predict
from tmbpy.inference.fitting.findings import Finding
from tmbpy.inference.fitting.fit import Fit, fit
from tmbpy.inference.fitting.multistart import MultiStart, multistart
from tmbpy.inference.performance import Performance, performance
from tmbpy.inference.profiles.profile import Profile, Profiles, ProfileWarning
from tmbpy.inference.profiles.tmbprofile import tmbprofile, tmbroot
from tmbpy.inference.sampling.mcmc import SamplingWarning, sample
from tmbpy.inference.studies.bootstrap import Bootstrap, bootstrap
from tmbpy.inference.tasks import Failed
from tmbpy.inference.uncertainty.draws import joint_draws
from tmbpy.inference.uncertainty.sdreport import SdReport, sdreport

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
    "multistart",
    "one_step_predict",
    "performance",
    "sample",
    "sdreport",
    "tmbprofile",
    "tmbroot",
]
