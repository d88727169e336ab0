from pathlib import Path
from typing import Annotated

import typer

from jockeyq.commands.common import Approximate, AsJson, MaxStates, Model, Save, Settings, Start, keep, show
from jockeyq.commands.periods import Periods, Unit, load_day


def run(
    model: Model = None,
    settings: Settings = None,
    within: Annotated[
        float | None, typer.Option(help="Give the share whose service starts within this time.")
    ] = None,
    periods: Periods = None,
    unit: Unit = None,
    start: Start = None,
    tolerance: Annotated[
        float | None, typer.Option(help="The error allowed in a share. Default: by the chain's size.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write each period's measures to a table file.")] = None,
    approximate: Approximate = False,
    max_states: MaxStates = None,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Solve a working day exactly, period by period."""
    from jockeyq.analytic.day import day
    from jockeyq.support.files import require_distinct
    from jockeyq.support.tables.writing import require_writable, write_table

    bank = load_day(model, settings, periods, unit, approximate)
    require_distinct(model=model, periods=periods, out=out)
    if out:
        require_writable(out)
    result = day(bank, within=within, start=start, tolerance=tolerance, max_states=max_states)
    if out:
        write_table(result.to_frame(), out)
    keep(result, save)
    show(result, as_json)
