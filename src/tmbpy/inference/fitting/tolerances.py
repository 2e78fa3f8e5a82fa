"""The sizes by which all of inference tells a change of the objective from rounding, or from nothing."""

#: A rise of the objective that is no rounding error, and yet means nothing statistically.
SLIGHT = 1e-3
#: A rise that has only just begun, and one that still counts as level.
FAINT, LEVEL = SLIGHT / 10, SLIGHT / 100
#: A point is lower than another only by more than this, which is a move of 0.002 standard errors.
LOWER = 2e-6
#: A fall below this is not worth another step.
NO_GAIN = 1e-9
#: With more `Evaluator.noise` than this, differences of the gradient no longer give the curvature.
QUIET = 1e-8
#: Estimates of rounding are rough. So many times as much is likely to be real, and surely so.
LIKELY, SURELY = 10, 100
#: Keeps exp() finite.
LARGEST_LOG = 700


def rounding(value: float) -> float:
    """Changes of the objective below this may be noise."""
    share, least = 1e-12, 1e-13  # a long sum loses four digits, and its terms may cancel
    return share * abs(value) + least
