"""The arguments and the output that all commands share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from jockeyq.model.bank import Bank
    from jockeyq.support.results import Result

Model = Annotated[
    str | None,
    typer.Argument(help="A TOML file, or Kendall notation such as M/M/2/10. Default: the reference bank."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the model; KEY=none removes it."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Start = Annotated[
    str | None,
    typer.Option(help="The state at time 0, such as 2,1,1,-1 or n1=2,n2=1, or 'stationary'. Default: empty."),
]
Seed = Annotated[int | None, typer.Option(help="Fixes the random numbers. Default: drawn, and printed.")]
Workers = Annotated[int | None, typer.Option(help="The number of cores to use. Default: all.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
MaxStates = Annotated[int | None, typer.Option(help="Raise or lower the limit on the chain's size.")]
Approximate = Annotated[
    bool,
    typer.Option("--approximate", help="Replace times that have no exact solution by two-moment fits."),
]


def _saveable(path: Path | None) -> Path | None:
    if path:
        from jockeyq.report.storage import require_saveable

        require_saveable(path)
    return path


Save = Annotated[Path | None, typer.Option(callback=_saveable, help="Keep the result as JSON, for `report`.")]


def keep(result: "Result", path: Path | None) -> None:
    if path:
        from jockeyq.report.storage import save

        save(result, path)


def load_bank(model: str | None, settings: list[str] | None, approximate: bool = False) -> "Bank":
    from jockeyq.model.bank import Bank
    from jockeyq.model.notation import looks_like_kendall, read_setting

    changes = dict(map(read_setting, settings or []))
    if model is None:
        bank = Bank.reference().replace(**changes)
    elif looks_like_kendall(model) and not Path(model).exists():
        bank = Bank.from_kendall(model, **changes)
    else:
        bank = Bank.load(model, **changes)
    return bank.approximated() if approximate else bank


def read_numbers(option: str, text: str) -> list[float]:
    """A list as typed after an option: `1,5`, or `a:b:n` for n points with both ends included."""
    from jockeyq.support.values import evenly_spaced, exact

    numbers = (
        evenly_spaced(option, text) if ":" in text else [exact(option, item) for item in text.split(",")]
    )
    return list(map(float, numbers))


def show(result: "Result", as_json: bool, extras: Mapping[str, Mapping[str, object]] | None = None) -> None:
    """Print a result, and after it any `extras`: titled lists of named values."""
    from jockeyq.support.display import Table, as_text, number
    from jockeyq.support.results import plain

    if as_json:
        print(json.dumps(result.to_dict() | plain(extras or {}), allow_nan=False))
        return
    blocks = result.blocks()
    for title, entries in (extras or {}).items():
        rows = [[name, number(x) if isinstance(x, float) else str(plain(x))] for name, x in entries.items()]
        blocks.append(Table([title, "value"], rows))
    print(as_text(blocks))
