"""`save` and `load`. What a result of glmm needs is imported only for one, since pandas is slow to import."""

import os
from typing import Any, NamedTuple

from tmbpy.inference import Fit, SdReport
from tmbpy.storage import archive


class Saved(NamedTuple):
    fit: Fit
    report: SdReport | None


def save(path: str | os.PathLike[str], fit: Any, report: SdReport | None = None) -> None:
    """Writes the result of `fit`, perhaps with that of `sdreport`, or the result of `glmm`.

    An older file at `path` stays until the new one is complete.
    """
    if isinstance(fit, Fit) and isinstance(report, SdReport | None):
        return archive.write(path, archive.PLAIN, [fit, report])
    from tmbpy.storage.regressions import Glmm, facts_of

    if not isinstance(fit, Glmm) or report is not None:
        raise TypeError("save takes a path, and the result of glmm, or that of fit and perhaps of sdreport")
    archive.write(path, archive.GLMM, facts_of(fit))


def load(path: str | os.PathLike[str], *, family: Any = None) -> Any:
    """What `save` wrote: the pair `(fit, report)`, or the result of `glmm` itself. It runs no stored code.

    Args:
        family: For a result of `glmm` with a family of your own, that family again.
    """
    kind, content = archive.read(path)
    if kind == archive.GLMM:
        from tmbpy.storage.regressions import restore

        return restore(content, family, path)
    if family is not None:
        raise ValueError(f"{path} holds no result of glmm, so it takes no family=")
    with archive.reading(path):
        return Saved(*content)
