"""Correct customer records of many banks, in every untidy form. A trial's number fixes all about it."""

import math
import tempfile
from pathlib import Path

import numpy as np
import planted
import polars as pl
from planted import REFERENCE, SHARED

import jockeyq

_STILL = {key: value for key, value in REFERENCE.items() if key != "jockey"}
_RESTLESS = {key: value for key, value in REFERENCE.items() if key != "rest_rate"}
_THREE = {"tellers": 3, "capacity": 12, "arrival_rate": 2.2, "service_rate": [1.2, 1, 0.8]}
EXPONENTIAL = [
    REFERENCE,
    SHARED,
    _STILL,
    _RESTLESS,
    {"tellers": 1, "capacity": math.inf, "arrival_rate": 0.8, "service_rate": 1},
    {"capacity": math.inf, "arrival_rate": 1, "service_rate": 1, "routing": "fewest-waiting"},
    REFERENCE | {"ties": "first", "routing": "shortest", "arrival_rate": 0.9},
    REFERENCE | {"rest_when": "empty"},
    REFERENCE | {"rest_when": "empty-repeat", "rest_rate": 1},
    REFERENCE | {"rest_probability": 0.5, "routing": "random"},
    REFERENCE | {"walk_rate": 2},
    REFERENCE | {"discipline": "lifo", "arrival_rate": 1.1},
    REFERENCE | {"setup_rate": 8, "arrival_rate": 1.1},
    _RESTLESS | {"patience_rate": 0.3, "discipline": "random"},
    _RESTLESS | {"jockey": 1, "setup_rate": 5},
    _STILL | {"discipline": "lifo", "patience_rate": 0.2, "routing": "fewest-waiting"},
    _STILL | {"discipline": "random", "routing": "random", "arrival_rate": 1},
    _THREE | {"jockey": [0.5, 1], "jockey_from": "nearest", "ties": "first"},
    _THREE | {"jockey": 0.4, "rest_rate": 5, "capacity": 7},
    SHARED | {"rest_rate": 3, "patience_rate": 0.2},
    SHARED | {"discipline": "lifo", "capacity": 5, "ties": "first"},
    SHARED | {"population": 6, "arrival_rate": 0.4, "capacity": 5, "discipline": "random"},
    SHARED | {"setup_rate": 4, "arrival_rate": 1},
]
_LOGNORMAL = {"distribution": "lognormal", "mean": 1, "sd": 1}
# The independent simulator has only exponential times and no working day, so these come from our own.
GENERAL = [
    {
        "capacity": 8,
        "arrival_rate": 1.4,
        "service_time": _LOGNORMAL,
        "jockey": 0.5,
        "rest_time": {"distribution": "deterministic", "value": 0.25},
    },
    {
        "capacity": 4,
        "queues": "shared",
        "arrival_time": {"distribution": "erlang", "phases": 2, "mean": 0.7},
        "service_time": {"distribution": "uniform", "low": 0.5, "high": 1.5},
    },
    _RESTLESS | {"closes": 60, "arrival_rate": {"from": [0, 20, 40], "rate": [1, 2.5, 1]}},
    SHARED | {"closes": 60, "tellers": 3, "on_duty": {"from": [0, 20, 40], "tellers": [2, 3, 1]}},
]
MODELS = EXPONENTIAL + GENERAL


def correct_records(trial, most_rows=20_000):
    """A bank and its records, of about 100 to `most_rows` customers."""
    rng = np.random.default_rng([2718, trial])
    model, rows = MODELS[trial % len(MODELS)], 100 * (most_rows / 100) ** rng.random() ** 2
    bank = jockeyq.Bank(**model)
    runs = max(1, min(int(rng.choice([1, 1, 1, 4, 40])), int(rows / 30)))
    horizon = rows / runs / 1.3
    if model in EXPONENTIAL:
        frame = planted.simulate(model, seed=trial, horizon=horizon, runs=runs).records(
            unfinished=rng.random() < 0.3
        )
    else:
        runs, horizon = (max(1, int(rows / 90)), None) if bank.closes else (runs, horizon)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "records.parquet")
            jockeyq.simulate(bank, horizon=horizon, replications=runs, seed=trial, workers=1, customers=path)
            frame = pl.read_parquet(path.read_bytes())
    left = pl.coalesce("end", pl.when(pl.col("outcome") == "blocked").then("arrival"), math.inf)
    if not bank.closes and rng.random() < 0.4:
        frame = frame.filter(
            (left if rng.random() < 0.5 else pl.col("arrival")) > horizon * rng.uniform(0.05, 0.3)
        )
    if rng.random() < 0.4:
        frame = frame.filter(pl.col("outcome").ne_missing("blocked"))
    if rng.random() < 0.5:
        frame = frame.sort(left)
    if rng.random() < 0.5:
        frame = frame.with_columns(pl.col("arrival", "start", "end").round(int(rng.integers(1, 5))))
    return bank, frame.drop([name for name in ("teller", "outcome") if rng.random() < 0.2])


# Faults of planted.py that leave no trace in records, or one too faint for 200,000 events.
HIDDEN_FROM_RECORDS = {name for name, fault in planted.FAULTS.items() if fault.kinds == planted.TABLE} | {
    "q_2 = 0.33",
    "ties taken in turn",
    "the first in the queue jockeys",
    "customers vanish",
}
