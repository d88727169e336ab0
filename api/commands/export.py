import json
from pathlib import Path
from typing import Annotated

import typer

from jockeyq.commands.common import Approximate, AsJson, MaxStates, Model, Settings, load_bank


def run(
    out: Annotated[Path, typer.Option(help="The file to write.")],
    model: Model = None,
    settings: Settings = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="prism|mtx", help="Default: as the name ends, in .prism, .sm or .mtx."),
    ] = None,
    states: Annotated[
        Path | None, typer.Option(help="The table file for a matrix's states. Default: NAME.states.csv.")
    ] = None,
    approximate: Approximate = False,
    max_states: MaxStates = None,
    as_json: AsJson = False,
) -> None:
    """Write the bank as a PRISM program, or its generator as Matrix Market."""
    from jockeyq.analytic.export import export, output_paths
    from jockeyq.support.files import require_distinct

    bank = load_bank(model, settings, approximate)
    require_distinct(model=model, **dict(zip(("out", "states"), output_paths(out, to, states), strict=False)))
    names = [str(path) for path in export(bank, out, to, states=states, max_states=max_states)]
    print(
        json.dumps({"files": names})
        if as_json
        else "\n".join([*bank.caveats, f"Wrote {' and '.join(names)}."])
    )
