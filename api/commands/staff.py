from pathlib import Path
from typing import Annotated

import typer

from jockeyq.commands.common import Approximate, AsJson, MaxStates, Model, Save, Settings, keep, show
from jockeyq.commands.periods import Periods, Unit, load_day


def run(
    model: Model = None,
    settings: Settings = None,
    within: Annotated[float | None, typer.Option(help="The time within which service should start.")] = None,
    share: Annotated[
        str | None, typer.Option(help="Of admitted customers, for --within. Default: 80%.")
    ] = None,
    mean_wait: Annotated[float | None, typer.Option(help="The longest mean wait allowed.")] = None,
    loss: Annotated[str | None, typer.Option(help="The largest share of arrivals lost, such as 1%.")] = None,
    per_period: Annotated[
        bool, typer.Option("--per-period", help="Find a roster that meets the target in every period.")
    ] = False,
    every: Annotated[
        float | None, typer.Option(help="Let the roster also change at each multiple of this time.")
    ] = None,
    periods: Periods = None,
    unit: Unit = None,
    max_tellers: Annotated[
        int | None, typer.Option(help="The most to try. Default: twice the load, plus 20.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write the roster and its measures to a table file.")
    ] = None,
    approximate: Approximate = False,
    max_states: MaxStates = None,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Find the fewest tellers who meet a target, overall or in each period."""
    from jockeyq.analytic.staffing import staff
    from jockeyq.support.files import require_distinct
    from jockeyq.support.tables.writing import require_writable, write_table

    bank = load_day(model, settings, periods, unit, approximate, roster=False)
    require_distinct(model=model, periods=periods, out=out)
    if out:
        require_writable(out)
    result = staff(
        bank,
        within=within,
        share=share,
        mean_wait=mean_wait,
        loss=loss,
        per_period=per_period,
        every=every,
        max_tellers=max_tellers,
        max_states=max_states,
    )
    if out:
        write_table(result.to_frame(), out)
    keep(result, save)
    show(result, as_json)
