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
    show,
)


def run(
    model: Model = None,
    settings: Settings = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            help="Rates and probabilities to differentiate by, such as arrival_rate,service_rate_1,jockey_2. "
            "Default: all that the model gives."
        ),
    ] = None,
    elasticities: Annotated[
        bool,
        typer.Option("--elasticities", help="Show per cent of the measure for each per cent of the input."),
    ] = False,
    out: Annotated[
        Path | None, typer.Option(help="Write derivatives and elasticities to a table file.")
    ] = None,
    approximate: Approximate = False,
    max_states: MaxStates = None,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Give the derivative of each measure by each rate and probability."""
    import jockeyq
    from jockeyq.support.display import as_text
    from jockeyq.support.files import require_distinct
    from jockeyq.support.tables.writing import require_writable, write_table

    bank = load_bank(model, settings, approximate)
    require_distinct(model=model, out=out)
    if out:
        require_writable(out)
    result = jockeyq.sensitivities(bank, by, max_states=max_states)
    if out:
        write_table(result.to_frame(), out)
    keep(result, save)
    if elasticities and not as_json:
        print(as_text(result.blocks(relative=True)))
    else:
        show(result, as_json)
