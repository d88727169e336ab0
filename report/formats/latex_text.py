"""Any text as LaTeX that prints it, under pdflatex with the basic packages only."""

import re
from typing import Any

from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath, text_to_path

from jockeyq.report.fonts import SERIF, code_point, family_with
from jockeyq.report.formats.layout import printable

_MATH = {
    "×": "times",
    "≤": "leq",
    "≥": "geq",
    "≠": "neq",
    "≈": "approx",
    "±": "pm",
    "∞": "infty",
    "→": "rightarrow",
    "·": "cdot",
}
_COMMANDS = {
    "\\": "backslash",
    "~": "asciitilde",
    "^": "asciicircum",
    "<": "less",
    ">": "greater",
    "|": "bar",
    '"': "quotedbl",
    "`": "asciigrave",
    "'": "quotesingle",
}
_ESCAPES = str.maketrans(
    {
        **{sign: rf"\ensuremath{{\{name}}}" for sign, name in _MATH.items()},
        **{sign: rf"\text{name}{{}}" for sign, name in _COMMANDS.items()},
        **{sign: "\\" + sign for sign in "#$%&_{}"},
        # After \\ or \item, a bracket or star would be read as an argument.
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        "−": r"\ensuremath{-}",
        "\n": " ",
        "\t": " ",
    }
)
_IN_T1 = re.compile(r"[\x00-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e–—‘’“”…]")
_LONG_WORD = re.compile(r"(\S{25,})")
_SIZE = 10  # points, at which outlines are taken


def escaped(text: str) -> str:
    pieces = _LONG_WORD.split(printable(text))
    return "".join(_breakable(piece) if odd % 2 else _plain(piece) for odd, piece in enumerate(pieces))


def _plain(text: str) -> str:
    """`{}` keeps -- and ,, from turning into a dash and a quotation mark."""
    return re.sub(r"([-,])(?=\1)", r"\1{}", text.translate(_ESCAPES))


def _breakable(word: str) -> str:
    return r"\allowbreak{}".join(_plain(word[low : low + 4]) for low in range(0, len(word), 4))


def declarations(source: str) -> str:
    """Teach pdflatex each character of `source` that it lacks, so that the source can keep it as text."""
    missing = sorted(character for character in set(source) if not _IN_T1.match(character))
    return "\n".join(rf"\DeclareUnicodeCharacter{{{ord(x):04X}}}{{{_drawn(x)}}}" for x in missing)


def _drawn(character: str) -> str:
    family = family_with(character, SERIF)
    if family is None:
        return _plain(code_point(character))
    font = FontProperties(family=[family], size=_SIZE)
    width = text_to_path.get_text_width_height_descent(character, font, ismath=False)[0]
    steps = []
    if character.isprintable():
        outline: Any = TextPath((0, 0), character, prop=font, usetex=False)
        for curve, code in outline.iter_bezier():
            points = list(curve.control_points)
            if code == Path.CURVE3:  # PDF has only cubic curves
                points[1:2] = [(points[0] + 2 * points[1]) / 3, (points[2] + 2 * points[1]) / 3]
            operator = "m" if code == Path.MOVETO else "c" if len(points) == 4 else "l"
            steps += [*(f"{x:.2f} {y:.2f}" for x, y in points[1:] or points), operator]
    return rf"\outline{{{width:.2f}}}{{{' '.join(steps)}}}"
