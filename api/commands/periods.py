"""The options that read a day's periods from a table."""

from typing import TYPE_CHECKING, Annotated

import typer

from jockeyq.commands.common import load_bank
from jockeyq.support.errors import InputError

if TYPE_CHECKING:
    from jockeyq.model.bank import Bank

Periods = Annotated[
    str | None,
    typer.Option(
        metavar="TABLE", help="A CSV or xlsx table with columns from, to, arrival_rate and tellers."
    ),
]
Unit = Annotated[
    str | None,
    typer.Option(help="The model's unit of time, if the table has clock times: minutes, hours or seconds."),
]


def load_day(
    model: str | None,
    settings: list[str] | None,
    periods: str | None,
    unit: str | None,
    approximate: bool = False,
    roster: bool = True,
) -> "Bank":
    """The table replaces the model's keys, and --set both. Without `roster` its tellers do not count."""
    if periods is None:
        if unit is not None:
            raise InputError(
                "--unit says how to read the clock times of a table. Give --periods, or leave it out."
            )
        return load_bank(model, settings, approximate)
    from jockeyq.model.distribution_tables import as_toml
    from jockeyq.model.timetable import read_periods

    keys = read_periods(periods, unit)
    changes = [f"{key}={as_toml(value)}" for key, value in keys.items() if roster or key != "on_duty"]
    return load_bank(model, changes + (settings or []), approximate)
