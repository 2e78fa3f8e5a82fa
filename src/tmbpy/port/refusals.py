"""What cannot be translated, and how it is told."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tmbpy.errors import ModelError

WRAPS_AROUND = "an unsigned integer may wrap around here. Use `int`"
TWO_CHANGES = "this changes two things at once. Give each change its own statement"


class PortError(ModelError):
    """A template has no Python model that is sure to mean the same. The message lists each reason."""


class Refusal(Exception):
    """Gives up one statement, for the reason in its message."""


class Consequence(Refusal):
    """The statement uses something that was refused, so it need not be listed too."""


@dataclass(frozen=True, order=True)
class Obstacle:
    #: The line of the preprocessed text.
    row: int
    reason: str
    is_consequence: bool = False


class Obstacles(list[Obstacle]):
    @contextmanager
    def at(self, row: int) -> Iterator[None]:
        """Lists a refusal and goes on after the `with`, so that one run finds them all."""
        try:
            yield
        except Refusal as refusal:
            self.append(Obstacle(row, str(refusal), isinstance(refusal, Consequence)))


@dataclass
class Blocked(Exception):
    """Gives up the template."""

    obstacles: list[Obstacle]
