from pathlib import Path
from typing import Annotated

import typer

from jockeyq.commands.common import (
    Approximate,
    AsJson,
    MaxStates,
    Model,
    Save,
    Settings,
    Start,
    keep,
    read_numbers,
    show,
)
from jockeyq.commands.periods import Periods, Unit, load_day
from jockeyq.support.errors import InputError


def run(
    model: Model = None,
    settings: Settings = None,
    at: Annotated[str | None, typer.Option(help="Times, as 1,20 or FIRST:LAST:POINTS.")] = None,
    over: Annotated[
        str | None, typer.Option(metavar="FROM,TO", help="Give averages over this interval.")
    ] = None,
    start: Start = None,
    waits: Annotated[
        bool | None,
        typer.Option("--waits/--no-waits", help="Give W and Wq at each time too, or not even with --over."),
    ] = None,
    bias: Annotated[
        str | None, typer.Option(help="Find the warm-up that leaves this bias, such as 1%.")
    ] = None,
    precision: Annotated[
        str | None, typer.Option(help="Find the run length for this precision, such as 1%.")
    ] = None,
    measure: Annotated[str, typer.Option(help="The measure that --bias and --precision are about.")] = "L",
    periods: Periods = None,
    unit: Unit = None,
    tolerance: Annotated[
        float, typer.Option(help="The error allowed in the probabilities together.")
    ] = 1e-10,
    out: Annotated[Path | None, typer.Option(help="Write the measures to a table file.")] = None,
    probabilities: Annotated[
        Path | None, typer.Option(help="Write every state's probability at each time to a table file.")
    ] = None,
    approximate: Approximate = False,
    max_states: MaxStates = None,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Give the exact measures at given times, or plan a simulation's warm-up and length."""
    from jockeyq.analytic.transient import transient
    from jockeyq.support.files import require_distinct
    from jockeyq.support.tables.writing import require_writable, write_table

    bank = load_day(model, settings, periods, unit, approximate)
    require_distinct(model=model, periods=periods, out=out, probabilities=probabilities)
    for path in filter(None, (out, probabilities)):
        require_writable(path)
    if probabilities and at is None:
        raise InputError("--probabilities needs times. Give them with --at.")
    result = transient(
        bank,
        None if at is None else read_numbers("--at", at),
        start=start,
        over=None if over is None else over.replace(":", ",").split(","),
        waits=waits,
        bias=bias,
        precision=precision,
        measure=measure,
        tolerance=tolerance,
        max_states=max_states,
    )
    if probabilities:
        write_table(result.state_frame(), probabilities)
    if out:
        write_table(result.to_frame(), out)
    keep(result, save)
    show(result, as_json)
