"""A document as one HTML page that needs nothing else."""

import base64
from collections.abc import Callable
from importlib.resources import files

import jinja2

from jockeyq.report.content import Document, Plot
from jockeyq.report.figures.style import picture
from jockeyq.report.formats.layout import Numbering, caption_of, columns_of, printable


def as_page(document: Document, drawn: Callable[[], None] = lambda: None) -> str:
    """`drawn` is called after each figure."""

    def address_of(plot: Plot) -> str:
        # As an image of its own, one figure's ids and styles cannot clash with another's.
        content = picture(plot.figure, "svg")
        drawn()
        return f"data:image/svg+xml;base64,{base64.b64encode(content).decode()}"

    folder = files("jockeyq.report.formats")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string((folder / "page.html.jinja").read_text("utf-8")).render(
        document=document,
        style=(folder / "page.css").read_text("utf-8"),
        kind_of=lambda part: type(part).__name__,
        number=Numbering(),
        columns_of=columns_of,
        caption_of=caption_of,
        address_of=address_of,
    )
    return printable(page)
