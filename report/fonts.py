"""Fonts for users' text, which may be in any script."""

from functools import cache

from matplotlib import font_manager

# Both come with Matplotlib, so Latin, Greek and Cyrillic look the same on every machine.
SANS, SERIF = "DejaVu Sans", "STIXGeneral"


@cache
def family_with(character: str, preferred: str = SANS) -> str | None:
    """A font family on this machine that has the character."""
    fonts = font_manager.fontManager.ttflist
    others = sorted(
        {font.name for font in fonts if font.style == "normal" and font.weight in (400, "normal")}
    )
    for family in (preferred, SANS, *(name for name in others if "Last Resort" not in name)):
        font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
        if font.get_char_index(ord(character)):
            return family
    return None


def code_point(character: str) -> str:
    """What stands for a character that no font has."""
    return f"[U+{ord(character):04X}]"
