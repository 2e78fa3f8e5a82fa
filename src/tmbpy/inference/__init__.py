"""Estimates, standard errors and intervals from an objective."""

from tmbpy.inference.diagnosis import Finding
from tmbpy.inference.draws import joint_draws
from tmbpy.inference.fit import Fit, fit
from tmbpy.inference.multistart import MultiStart, multistart
from tmbpy.inference.performance import Performance, performance
from tmbpy.inference.profile import Profile, Profiles, ProfileWarning
from tmbpy.inference.saving import load, save
from tmbpy.inference.sdreport import SdReport, sdreport
from tmbpy.inference.tasks import Failed
from tmbpy.inference.tmbprofile import tmbprofile, tmbroot

__all__ = [
    "Failed",
    "Finding",
    "Fit",
    "MultiStart",
    "Performance",
    "Profile",
    "ProfileWarning",
    "Profiles",
    "SdReport",
    "fit",
    "joint_draws",
    "load",
    "multistart",
    "performance",
    "save",
    "sdreport",
    "tmbprofile",
    "tmbroot",
]
