"""Tables to files, in the format that the file's name asks for, whole or not at all."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from jockeyq.support.errors import InputError, LimitError
from jockeyq.support.files import PathLike, writing

if TYPE_CHECKING:
    import polars

FORMATS = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384
# What a spreadsheet would run as a formula; a signed number or fraction is not one.
_FORMULA = r"^(\s*[=@]|\s*[+-].*[^\d\s./eE+-]|[\t\r])"


def require_writable(path: PathLike) -> str:
    """Refuse a bad output name before the work is done, and return its format."""
    target = Path(path)
    if target.suffix.lower() not in FORMATS:
        raise InputError(
            f"{path}: the name does not say which format to write. End it in {', '.join(FORMATS)}."
        )
    if target.is_dir() or not os.access(target.parent, os.W_OK):
        raise InputError(
            f"{path}: cannot be written. Name a file in a folder that exists and is not read-only."
        )
    return target.suffix.lower()


def write_table(frame: "polars.DataFrame", path: PathLike) -> None:
    with appending(path) as append:
        append(frame)


@contextmanager
def appending(path: PathLike) -> Iterator[Callable[["polars.DataFrame"], None]]:
    """Yield a function that adds rows, which need not all fit in memory. Call it at least once."""
    import polars

    suffix, rows = require_writable(path), list[int]()
    with writing(path) as scratch, tempfile.TemporaryDirectory(dir=scratch.parent, prefix=".") as folder:

        def append(frame: polars.DataFrame) -> None:
            if suffix == ".xlsx" and (sum(rows) + frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS):
                raise LimitError(
                    f"{path}: the table is larger than a sheet ({_SHEET_ROWS:,} rows). "
                    "Write .csv or .parquet."
                )
            if suffix in (".xlsx", ".parquet"):
                frame.write_ipc(Path(folder, str(len(rows))))
            else:
                with scratch.open("ab") as file:
                    if suffix == ".jsonl":
                        frame.write_ndjson(file)
                    else:
                        _inert(frame).write_csv(file, include_header=not rows, separator=_SEPARATORS[suffix])
            rows.append(frame.height)

        yield append
        pieces = [Path(folder, str(number)) for number in range(len(rows))]
        if suffix == ".parquet":
            polars.scan_ipc(pieces, glob=False).sink_parquet(scratch)
        elif suffix == ".xlsx":
            _write_sheet(polars.scan_ipc(pieces, glob=False).collect(), scratch)


def _inert(frame: "polars.DataFrame") -> "polars.DataFrame":
    """Put an apostrophe before text that a spreadsheet would evaluate on opening a CSV file."""
    import polars

    names = polars.Series(frame.columns, dtype=polars.String).str.replace(_FORMULA, "'$1")
    texts = polars.selectors.string().str.replace(_FORMULA, "'$1")
    return frame.with_columns(texts).rename(dict(zip(frame.columns, names, strict=True)))


def _write_sheet(frame: "polars.DataFrame", path: Path) -> None:
    import polars
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, frame.width - 1, 14)
        cells = frame.with_columns(polars.selectors.float().fill_nan(None))
        for row, values in enumerate([tuple(frame.columns), *cells.iter_rows()]):
            for column, value in enumerate(values):
                if isinstance(value, str) or value in (float("inf"), float("-inf")):
                    sheet.write_string(row, column, str(value))
                elif value is not None:
                    sheet.write(row, column, value)
