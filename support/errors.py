"""The errors that users see. Each message gives the place, the value and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class JockeyqError(ValueError):
    """The base of every refusal. The command prints it and exits with status 2."""


class InputError(JockeyqError):
    """A model, option or data file is wrong."""


class LimitError(JockeyqError):
    """A job is past a stated limit."""


class SizeError(LimitError):
    """A chain is too large. The message comes in parts, since not every remedy suits every caller."""

    def __init__(self, finding: str, to_shrink: str, otherwise: str) -> None:
        super().__init__(finding, to_shrink, otherwise)
        self.finding, self.to_shrink = finding, to_shrink

    def __str__(self) -> str:
        return " ".join(self.args)


class NoSteadyStateError(JockeyqError):
    """The long run does not exist, or its existence cannot be decided."""


class AccuracyError(JockeyqError):
    """No method reached the promised accuracy, so no number is given."""


def suggest(word: object, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or all of them when none is near."""
    names = {name.lower(): name for name in valid}
    nearest = get_close_matches(str(word).lower(), names, n=1, cutoff=0.55)
    if nearest:
        return f"Did you mean '{names[nearest[0]]}'?"
    return f"Choose from {', '.join(names.values())}."


def quote(value: object) -> str:
    """A user's value as it goes into a message: escaped, and cut if it is long."""
    if isinstance(value, int) and value.bit_length() > 200:
        return "a huge number"
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."
