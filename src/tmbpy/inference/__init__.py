"""Estimates, standard errors and intervals from an objective."""

from tmbpy.inference.diagnosis import Finding
from tmbpy.inference.fit import Fit, fit
from tmbpy.inference.sdreport import SdReport, sdreport

__all__ = ["Finding", "Fit", "SdReport", "fit", "sdreport"]
