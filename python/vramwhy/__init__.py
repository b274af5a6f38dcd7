"""Names moments of a Python program for vramwhy's reports.

Recording needs no import. These only add stages and iterations, and do nothing when the program is not
being recorded.
"""

import contextlib
import ctypes
from typing import Iterator

__all__ = ["is_recording", "mark", "region"]

_INSTANT, _BEGIN, _END = range(3)
_receiver = getattr(ctypes.CDLL(None), "vramwhy_mark", None)


def _send(name: str, phase: int) -> None:
    if not isinstance(name, str):
        raise TypeError(f"a mark's name must be a str, not {type(name).__name__}")
    if _receiver is not None:
        _receiver(name.encode(errors="replace"), phase)


def is_recording() -> bool:
    """Whether this process was started under `vramwhy run`."""
    return _receiver is not None


def mark(name: str) -> None:
    """Ends a stage. A mark that is reached at least eight times counts iterations."""
    _send(name, _INSTANT)


@contextlib.contextmanager
def region(name: str) -> Iterator[None]:
    """A stage that lasts as long as a `with` block, or each call of a decorated function."""
    _send(name, _BEGIN)
    try:
        yield
    finally:
        _send(name, _END)
