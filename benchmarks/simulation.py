"""Events per second, beside the peers. Usage: simulation.py [peers workers variants methods]"""

import importlib.util
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from timing import print_table, race, readable, timed  # isort: skip
from workloads import VARIANTS, WORKLOADS

from jockeyq import simulate

PEERS = Path(__file__).parent / "peers"
BANK = WORKLOADS["A"]


def our_speed(bank, horizon=1e5, replications=64):
    simulate(bank, horizon=1, replications=replications, workers=1)
    seconds, result = timed(
        partial(simulate, bank, horizon=horizon, replications=replications, seed=1, workers=1)
    )
    return result.events / seconds / 1e6


def peer_speed(command):
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return result["events"] / result["cpu"] / 1e6


def peers():
    with tempfile.TemporaryDirectory() as folder:
        commands = {}
        if shutil.which("gcc"):
            program = Path(folder, "bank")
            subprocess.run(
                ["gcc", "-O3", "-march=native", PEERS / "bank.c", "-lm", "-o", program], check=True
            )
            commands["bank.c"] = [program, "6400000"]
        for name, horizon in (("cimba", "2000000"), ("simpy", "50000"), ("ciw", "10000")):
            if importlib.util.find_spec(name):
                commands[name] = [sys.executable, PEERS / f"bank_{name}.py", horizon]
        sides = {
            "jockeyq, 64 replications": partial(our_speed, BANK),
            "jockeyq, one run": partial(our_speed, BANK, 6.4e6, 1),
        }
        sides |= {name: partial(peer_speed, command) for name, command in commands.items()}
        rounds = [{name: measure() for name, measure in sides.items()} for _ in range(3)]
    speeds = {name: statistics.median(each[name] for each in rounds) for name in sides}
    ours = speeds["jockeyq, 64 replications"]
    rows = [(name, f"{speed:.3g}", f"{ours / speed:,.2f}x") for name, speed in speeds.items()]
    print_table(["simulator", "million events a second", "64 replications against it"], rows)


def workers():
    simulate(BANK, horizon=1, replications=64)
    sides = {
        count: partial(simulate, BANK, horizon=3e5, replications=64, seed=1, workers=count)
        for count in (1, 2)
    }
    (one, _), (two, _) = race(sides, 5, time.perf_counter).values()
    print_table(["one worker", "two workers", "ratio"], [(readable(one), readable(two), f"{one / two:.2f}x")])


def variants():
    rows = (
        (name, f"{our_speed(bank, float(1e5 / bank.arrival_rate)):.3g}") for name, bank in VARIANTS.items()
    )
    print_table(["bank", "million events a second"], rows)


def methods():
    """The time for a 95% interval of ±0.1% on W: time × (relative half-width / 0.001)²."""

    def cost(bank, method):
        run = partial(simulate, bank, warmup=100, replications=400, seed=1, workers=1, method=method)
        run(horizon=101)
        seconds, result = timed(partial(run, horizon=10_000))
        return readable(seconds * (result.measures["W"].half_width / result.measures["W"].mean / 0.001) ** 2)

    banks = {"reference": BANK, "without jockeying": BANK.replace(jockey=0)}
    names = ["event", "step", "customer"]
    print_table(
        ["bank", *names], ([name, *(cost(bank, method) for method in names)] for name, bank in banks.items())
    )


if __name__ == "__main__":
    for job in (peers, workers, variants, methods):
        if job.__name__ in (sys.argv[1:] or [job.__name__]):
            job()
