"""How long work reports to its caller."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with what is being done and the share of it that is finished. Raise from it to cancel."""


def silent(_step: str, _share: float) -> None:
    """The default: tell nobody."""
