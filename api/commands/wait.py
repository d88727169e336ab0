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
    keep,
    load_bank,
    read_numbers,
    show,
)


def run(
    model: Model = None,
    settings: Settings = None,
    at: Annotated[
        str | None, typer.Option(help="Times, as 1,5 or FIRST:LAST:POINTS. Default: up to the 99% quantile.")
    ] = None,
    quantiles: Annotated[str | None, typer.Option(help="Shares, such as 0.5,90%,99%.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the shares at each time to a table file.")] = None,
    approximate: Approximate = False,
    max_states: MaxStates = None,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Give the exact distributions of the wait and of the time in the bank."""
    from jockeyq.analytic.waiting import wait
    from jockeyq.model.waits import QUANTILES
    from jockeyq.support.files import require_distinct
    from jockeyq.support.tables.writing import require_writable, write_table

    bank = load_bank(model, settings, approximate)
    require_distinct(model=model, out=out)
    if out:
        require_writable(out)
    result = wait(
        bank,
        None if at is None else read_numbers("--at", at),
        quantiles=QUANTILES if quantiles is None else quantiles.split(","),
        max_states=max_states,
    )
    if out:
        write_table(result.to_frame(), out)
    keep(result, save)
    show(result, as_json)
