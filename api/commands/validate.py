from pathlib import Path
from typing import Annotated, Any

import typer

from jockeyq.commands.common import (
    Approximate,
    AsJson,
    MaxStates,
    Model,
    Save,
    Seed,
    Settings,
    Start,
    keep,
    show,
)
from jockeyq.commands.periods import Periods, Unit, load_day
from jockeyq.support.errors import InputError

_DATA_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".ndjson")


def run(
    model: Model = None,
    data: Annotated[
        Path | None,
        typer.Argument(
            help="A table of runs, a log, customer records, or a folder. Default: run our simulator."
        ),
    ] = None,
    settings: Settings = None,
    horizon: Annotated[
        float | None, typer.Option(help="The end of each run. A replication table needs it.")
    ] = None,
    warmup: Annotated[
        float | None, typer.Option(help="The time from which statistics count. Default: 0.")
    ] = None,
    start: Start = None,
    alpha: Annotated[
        str, typer.Option(metavar="SHARE", help="The most often that correct data may fail.")
    ] = "0.01",
    tolerance: Annotated[
        str, typer.Option(metavar="SHARE", help="How closely the data must pin L, W and throughput to pass.")
    ] = "0.05",
    mapping: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="THEIRS=OURS", help="Rename a column or an event word."),
    ] = None,
    seed: Seed = None,
    method: Annotated[str | None, typer.Option(help="With no data: event, step or customer.")] = None,
    step: Annotated[float | None, typer.Option(help="With no data: the time step of --method step.")] = None,
    at: Annotated[
        str | None, typer.Option(help="With no data: also check the shares who wait at most 1,5,…")
    ] = None,
    junit: Annotated[Path | None, typer.Option(help="Write the result as JUnit XML.")] = None,
    overall: Annotated[
        bool, typer.Option("--overall", help="For a folder: hold --alpha over all its files.")
    ] = False,
    one_model: Annotated[
        bool, typer.Option("--one-model", help="For a folder: ignore a NAME.toml beside NAME.csv.")
    ] = False,
    feedback: Annotated[
        Path | None, typer.Option(help="For a folder: write each file's result here.")
    ] = None,
    periods: Periods = None,
    unit: Unit = None,
    approximate: Approximate = False,
    max_states: MaxStates = None,
    save: Save = None,
    as_json: AsJson = False,
) -> None:
    """Judge a simulator's output against the model. Exit status: 0 pass, 1 fail, 3 inconclusive."""
    from jockeyq.commands.common import read_numbers
    from jockeyq.model.notation import read_setting
    from jockeyq.support.files import require_distinct, require_room
    from jockeyq.validate.check import check

    if model and data is None and (model.lower().endswith(_DATA_SUFFIXES) or Path(model).is_dir()):
        data, model = Path(model), None
    bank = load_day(model, settings, periods, unit, approximate)
    require_distinct(model=model, data=data, periods=periods, junit=junit, save=save)
    if junit:
        require_room(junit)
    options: dict[str, Any] = {
        "horizon": horizon,
        "warmup": warmup,
        "alpha": alpha,
        "tolerance": tolerance,
        "start": start,
        "map": mapping,
        "max_states": max_states,
    }
    own = {"seed": seed, "method": method, "step": step, "at": at and read_numbers("--at", at)}
    options |= {name: value for name, value in own.items() if value is not None}
    result: Any
    if data is not None and data.is_dir():
        from jockeyq.validate.folder import check_folder

        changes = dict(map(read_setting, settings or []))
        result = check_folder(
            bank,
            data,
            overall=overall,
            feedback=feedback,
            own_models=not one_model,
            settings=changes,
            **options,
        )
    elif overall or one_model or feedback:
        raise InputError(
            "--overall, --one-model and --feedback are for a folder of data files. Leave them out."
        )
    else:
        result = check(bank, data, **options)
    if junit:
        from jockeyq.validate.junit import write_junit

        write_junit(result, junit)
    keep(result, save)
    show(result, as_json)
    raise typer.Exit(result.status)
