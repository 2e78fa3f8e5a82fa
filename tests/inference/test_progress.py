import re
from types import SimpleNamespace

import numpy as np
import pytest
from small_models import grouped_data, mixed_object, shape_object

import tmbpy as tmb
from tmbpy.inference import progress
from tmbpy.inference.progress import Progress


@pytest.fixture
def clock(monkeypatch):
    """Stands still until it is set, and every tick of a slow job is drawn."""
    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr(progress, "monotonic", lambda: clock.now)
    monkeypatch.setattr(progress, "LOGGED_SECONDS", 0)
    return clock


def drawn(capsys):
    return [line.strip() for line in capsys.readouterr().err.split("\r") if line.strip()]


def test_a_status_appears_once_the_job_is_slow_and_stays(clock, capsys):
    with Progress("fit") as bar:
        clock.now += 2
        bar.tick(iteration=7, objective=1234.56789, gradient=np.array([0.1, -0.25]))
        assert drawn(capsys) == []
        clock.now += 63
        bar.tick()
        bar.tick(iteration=8, objective=1230.0, gradient=np.array([]))
    assert drawn(capsys) == [
        "fit: iteration 7, objective 1234.56789, largest gradient 0.25 [01:05]",
        "fit: iteration 8, objective 1230, largest gradient 0 [01:05]",
    ]


def test_a_count_and_its_rate_date_from_the_start_of_the_job(clock, capsys):
    with Progress("bootstrap", "fits", 10) as bar:
        for _ in range(2):
            clock.now += 5
            bar.tick()
    first, second = drawn(capsys)
    assert first.startswith("bootstrap:  10%") and "1/10 [00:05<00:45,  5.00s/" in first
    assert "2/10 [00:10<00:40,  5.00s/" in second


@pytest.mark.parametrize(
    "make",
    [lambda: shape_object("banana", [-1.2, 1]), lambda: mixed_object("normal", *grouped_data("normal"))],
)
def test_every_line_of_a_fit_has_its_status(make, clock, capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    fit = tmb.fit(make())
    pattern = r"fit: iteration (\d+), objective (\S+), largest gradient (\S+) \[00:00\]"
    rows = np.array([re.fullmatch(pattern, line).groups() for line in drawn(capsys)], float)
    assert rows[-1, 0] == fit.iterations and rows[-1, 2] < rows[0, 2] / 10
    assert rows[-1, 1] == pytest.approx(fit.objective, abs=0.01)
