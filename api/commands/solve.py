from pathlib import Path
from typing import Annotated, Any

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
from jockeyq.support.errors import InputError


def run(
    model: Model = None,
    settings: Settings = None,
    exact: Annotated[bool, typer.Option("--exact", help="Give fractions, not floats.")] = False,
    state: Annotated[
        list[str] | None, typer.Option(help="Also give the probability of this state, such as 2,1,1,-1.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write the measures to a table file.")] = None,
    probabilities: Annotated[
        Path | None, typer.Option(help="Write every state's probability to a table file.")
    ] = None,
    approximate: Approximate = False,
    max_states: MaxStates = None,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Solve the steady state of the bank, or of a generator in a .mtx file."""
    import jockeyq
    from jockeyq.analytic.exchange.matrix_market import state_table_beside
    from jockeyq.support.files import require_distinct
    from jockeyq.support.tables.writing import require_writable, write_table

    is_matrix = model is not None and model.lower().endswith(".mtx")
    table = state_table_beside(str(model)) if is_matrix else None
    require_distinct(model=model, states=table, out=out, probabilities=probabilities)
    for path in filter(None, (out, probabilities)):
        require_writable(path)
    solution: Any  # four kinds, with the same methods
    if not is_matrix:
        bank = load_bank(model, settings, approximate)
        solution = (jockeyq.solve_exact if exact else jockeyq.solve)(bank, max_states=max_states)
    elif settings:
        raise InputError(f"{model}: a matrix has no keys to set. Leave out --set.")
    else:
        chain = jockeyq.Chain.load(str(model), max_states=max_states)
        solution = chain.solve_exact(max_states=max_states) if exact else chain.solve()
    chances = {text: solution.probability(text) for text in state or []}
    if probabilities:
        write_table(solution.state_frame(), probabilities)
    if out:
        write_table(solution.to_frame(), out)
    keep(solution, save)
    show(solution, as_json, {"probabilities": chances} if chances else {})
