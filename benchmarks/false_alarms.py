"""How often correct replication tables and simulations fail, and how often planted faults are named.

    python benchmarks/false_alarms.py [TRIALS [NAME_PART]]

Each setting's seed is its place in the list. "own" data is a `Simulation`; "table" is its replication
table with only the usual columns; "other" comes from the tests' independent simulator, which counts only
the customers who had left by the horizon.
"""

import dataclasses
import math
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from timing import print_table

from jockeyq import Bank, check, simulate

sys.path.append(str(Path(__file__).parents[1] / "tests" / "helpers"))
import planted

BANK, SHARED = planted.REFERENCE, planted.SHARED
SINGLE = {"tellers": 1, "capacity": math.inf, "arrival_rate": 0.9, "service_rate": 1}
LIGHT = BANK | {"arrival_rate": 0.5, "capacity": 6}
IMPATIENT = SHARED | {"patience_rate": 0.3, "discipline": "lifo", "rest_rate": 2, "rest_when": "empty"}
ERLANG = {
    "capacity": 5,
    "arrival_rate": 1.5,
    "service_time": {"distribution": "erlang", "phases": 2, "mean": 1},
}
DAY = SHARED | {"closes": 30, "arrival_rate": {"from": [0, 10, 20], "rate": [1, 3, 1]}}
USUAL = ("L", "Lq", "W", "Wq", "p_block", "p_wait", "throughput", "busy_1")
_RUNS_AT_ONCE, _FEW_RUNS = 100_000, 400  # a setting with more runs gets fewer trials
# These hardly move the table's measures; it takes a log to name them.
_FOR_LOGS = ("idle", "no jockeying", "gap taken", "q_2", "during the rest", "two at once", "overtakes")


class Setting(NamedTuple):
    name: str
    model: dict[str, Any]
    kind: str
    runs: int
    horizon: float
    options: dict[str, Any] = {}  # noqa: RUF012 (never changed)
    columns: tuple[str, ...] = USUAL
    decimals: int = 15


SETTINGS = [
    Setting("reference bank", BANK, "own", 20, 500),
    Setting("reference bank", BANK, "own", 1, 5000),
    Setting("reference bank", BANK, "own", 3, 20),
    Setting("reference bank", BANK, "own", 1, 2),
    Setting("reference bank", BANK, "own", 2000, 2),
    Setting("reference bank, warm-up 50", BANK, "table", 5, 150, {"warmup": 50}),
    Setting("reference bank, 2 decimals", BANK, "table", 100, 100, decimals=2),
    Setting("reference bank", BANK, "table", 2000, 3),
    Setting("reference bank", BANK, "other", 3, 1000),
    Setting("M/M/2/10", SHARED, "other", 30, 15),
    Setting("M/M/1 at load 0.9", SINGLE, "own", 3, 100),
    Setting("M/M/1 at load 0.9, L alone", SINGLE, "table", 1, 6000, columns=("L",)),
    Setting("M/M/1 at load 0.9, Wq alone", SINGLE, "table", 10, 100, columns=("Wq",)),
    Setting("rare losses", LIGHT, "own", 5, 200),
    Setting("rare losses, p_block alone", LIGHT, "table", 5, 200, columns=("p_block",)),
    Setting("LIFO with abandonment, from a state", IMPATIENT, "table", 50, 20, {"start": "n1=1,n2=1,line=6"}),
    Setting("Erlang service, stationary", ERLANG, "own", 10, 100, {"start": "stationary"}),
    Setting("working day", DAY, "own", 50, 30),
    Setting("overloaded", {"capacity": 20, "arrival_rate": 4, "service_rate": 1}, "own", 3, 300),
]


def experiments(setting: Setting, seed: int, trials: int) -> Iterator[tuple[object, dict[str, Any]]]:
    """Each experiment's data, and what `check` must be told. Many are cut from one simulation."""
    bank, count, window = Bank(**setting.model), setting.runs, {"horizon": setting.horizon, **setting.options}
    if setting.kind == "other":
        for trial in range(trials):
            output = planted.simulate(
                setting.model, seed=10**6 * seed + trial, horizon=setting.horizon, runs=count
            )
            yield output.table(), window
        return
    at_once = max(min(_RUNS_AT_ONCE // count, trials), 2)
    for trial in range(trials):
        if trial % at_once == 0:
            pool = simulate(
                bank, replications=count * at_once, seed=10**6 * seed + trial, workers=1, **window
            )
        part = slice(trial % at_once * count, (trial % at_once + 1) * count)
        runs = {name: values[part] for name, values in pool.runs.items()}
        if setting.kind == "own":
            yield dataclasses.replace(pool, runs=runs, replications=count), {}
        else:
            yield {name: runs[name].round(setting.decimals) for name in setting.columns}, window


def false_alarms(most: int, wanted: str) -> None:
    rows = []
    for seed, setting in enumerate(SETTINGS):
        if wanted in setting.name:
            bank, trials = Bank(**setting.model), max(min(most, most * _FEW_RUNS // setting.runs), 1)
            found = Counter(
                check(bank, data, **told).verdict for data, told in experiments(setting, seed, trials)
            )
            size = f"{setting.runs:,} × {setting.horizon:,}"
            rows.append([setting.name, setting.kind, size, f"{trials:,}", str(found["fail"])])
            print(*rows[-1], sep=" | ", file=sys.stderr)
    print_table(["model", "data", "runs × horizon", "experiments", "fail"], rows)


def detections(trials: int, wanted: str) -> None:
    """With about 200,000 events in all, as 20 runs. The common faults come first in the list."""
    rows = []
    for name, fault in takewhile(lambda item: item[0] != "rest 5% too fast", planted.FAULTS.items()):
        if wanted in name and not any(part in name for part in _FOR_LOGS):
            failed = named = 0
            horizon = round(10_000 / fault.model["arrival_rate"] / (3 if "rest_rate" in fault.model else 2))
            for seed in range(trials):
                table = planted.simulate(
                    fault.model, fault=fault, seed=seed, horizon=horizon, runs=20
                ).table()
                result = check(Bank(**fault.model), table, horizon=horizon)
                failed += result.verdict == "fail"
                named += result.verdict == "fail" and result.suspects[0].key in fault.suspects
            rows.append([name, str(failed), str(named)])
    print_table(["planted fault", f"fail, of {trials}", "right first suspect"], rows)


if __name__ == "__main__":
    count, part = int((sys.argv[1:] or [1000])[0]), "".join(sys.argv[2:3])
    false_alarms(count, part)
    print()
    detections(max(count // 100, 1), part)
