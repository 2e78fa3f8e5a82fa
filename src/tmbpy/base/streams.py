"""Output that nobody reads any more."""

import os
from contextlib import suppress
from typing import TextIO


def flush_or_silence(stream: TextIO | None) -> None:
    """If the stream's reader has gone, what is written goes nowhere, and Python does not complain at exit."""
    try:
        if stream and not stream.closed:
            stream.flush()
    except BrokenPipeError:
        with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), stream.fileno())  # type: ignore[union-attr]
