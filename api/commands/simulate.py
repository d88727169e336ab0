from pathlib import Path
from typing import Annotated

import typer

from jockeyq.commands.common import (
    AsJson,
    Model,
    Save,
    Scheduler,
    Seed,
    Settings,
    Start,
    Workers,
    keep,
    read_numbers,
    show,
)
from jockeyq.commands.periods import Periods, Unit, load_day
from jockeyq.support.errors import InputError


def run(
    model: Model = None,
    settings: Settings = None,
    horizon: Annotated[
        float | None, typer.Option(help="The end of a run. Default: closing time, or about 10,000 customers.")
    ] = None,
    replications: Annotated[int, typer.Option(help="The number of independent runs.")] = 20,
    warmup: Annotated[float, typer.Option(help="The time from which statistics count.")] = 0.0,
    seed: Seed = None,
    method: Annotated[str, typer.Option(help="How time advances: event, step or customer.")] = "event",
    step: Annotated[float | None, typer.Option(help="The time step of --method step.")] = None,
    start: Start = None,
    precision: Annotated[
        str | None, typer.Option(help="Add runs until L, W and throughput are this precise, such as 0.5%.")
    ] = None,
    at: Annotated[
        str | None, typer.Option(help="Also estimate the wait's distribution, at times such as 1,5.")
    ] = None,
    periods: Periods = None,
    unit: Unit = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    out: Annotated[Path | None, typer.Option(help="Write each run's measures to a table file.")] = None,
    trace: Annotated[
        Path | None, typer.Option(help="Write the state after each event to a table file.")
    ] = None,
    customers: Annotated[
        Path | None, typer.Option(help="Write each customer's times to a table file.")
    ] = None,
    explain: Annotated[
        int | None, typer.Option(metavar="EVENTS", help="Only show a run's first events, with the calendar.")
    ] = None,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Simulate the bank, and estimate its measures with 95% intervals."""
    from jockeyq.simulating import simulate, walkthrough
    from jockeyq.support.files import require_distinct
    from jockeyq.support.results import Result
    from jockeyq.support.tables.writing import require_writable, write_table

    bank = load_day(model, settings, periods, unit)
    require_distinct(model=model, periods=periods, out=out, trace=trace, customers=customers)
    if out:
        require_writable(out)
    result: Result
    if explain is not None:
        if method != "event" or trace or customers or precision or at:
            raise InputError(
                "--explain shows one run of the event method. "
                "Leave out --method, --trace, --customers, --precision and --at."
            )
        result = walkthrough(bank, events=explain, seed=seed, start=start)
    else:
        result = simulate(
            bank,
            horizon=horizon,
            replications=replications,
            warmup=warmup,
            seed=seed,
            method=method,
            step=step,
            start=start,
            precision=precision,
            workers=workers,
            scheduler=scheduler,
            trace=trace,
            customers=customers,
            at=None if at is None else read_numbers("--at", at),
        )
    if out:
        write_table(result.to_frame(), out)
    keep(result, save)
    show(result, as_json)
