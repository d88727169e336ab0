"""Fractions and formulas beside SymPy and Storm, and sensitivities beside a solve.

Usage: python benchmarks/algebra.py [--tiny] [--patience SECONDS]
"""

import argparse
import json
import math
import subprocess
import sys
from pathlib import Path

from timing import print_table, race, readable
from workloads import WORKLOADS

from jockeyq import formula, sensitivities, solve, solve_exact

POINTS = {
    "one": {"arrival_rate": 1.5},
    "four": {"arrival_rate": 1.5, "service_rate": 1, "rest_rate": 4, "jockey": 0.5},
}
TITLES = {"fractions": "fractions", "one": "L(arrival_rate)", "four": "L in four symbols, equal tellers"}
JOBS = [("fractions", 40), ("one", 6), ("one", 10), ("four", 2), ("four", 3), ("four", 4)]
TINY_JOBS = [("fractions", 3), ("one", 2), ("four", 1)]


def ours(job, capacity):
    """The median seconds, up to a SymPy expression, and the value of L."""
    bank = WORKLOADS["A"].replace(capacity=capacity)

    def work():
        import sympy

        sympy.core.cache.clear_cache()
        result = solve_exact(bank) if job == "fractions" else formula(bank, list(POINTS[job]))
        return result, result.measures["L"]

    work()
    seconds, (result, value) = race({"ours": work})["ours"]
    return seconds, float(value if job == "fractions" else result.at(**POINTS[job])["L"])


def peer(name, job, capacity, patience, expected):
    """The seconds, or why there are none."""
    command = [sys.executable, "-m", f"peers.{name}_algebra", job, str(capacity)]
    try:
        done = subprocess.run(
            command, cwd=Path(__file__).parent, capture_output=True, text=True, timeout=patience
        )
    except subprocess.TimeoutExpired:
        return f"not done in {patience:g} s"
    if done.returncode:
        return "not installed" if "ModuleNotFoundError" in done.stderr else "failed"
    found = json.loads(done.stdout.splitlines()[-1])
    return found["seconds"] if math.isclose(found["L"], expected, rel_tol=1e-12) else "wrong"


def algebra_rows(jobs, patience):
    for job, capacity in jobs:
        seconds, value = ours(job, capacity)
        peers = [peer(name, job, capacity, patience, value) for name in ("sympy", "storm")]
        finished = [x for x in peers if isinstance(x, float)]
        cells = [readable(x) if isinstance(x, float) else x for x in peers]
        yield (
            TITLES[job],
            capacity,
            readable(seconds),
            *cells,
            f"{min(finished) / seconds:,.0f}x" if finished else "",
        )


def sensitivity_rows(names):
    sensitivities(WORKLOADS["F"])
    for name in names:
        bank = WORKLOADS[name]
        times = race(
            {"solve": lambda bank=bank: solve(bank), "all": lambda bank=bank: sensitivities(bank)}, 3
        )
        (solving, _), (seconds, result) = times.values()
        yield (
            name,
            f"{result.states:,}",
            len(result.inputs),
            readable(solving),
            readable(seconds),
            f"{seconds / solving:.1f}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only show that the script works")
    parser.add_argument("--patience", type=float, default=60, help="seconds that a peer is given")
    options = parser.parse_args()
    header = ["job", "capacity", "jockeyq", "SymPy", "Storm", "lead"]
    print_table(header, algebra_rows(TINY_JOBS if options.tiny else JOBS, options.patience))
    header = ["bank", "states", "inputs", "solve", "sensitivities", "in solves"]
    print_table(header, sensitivity_rows("F" if options.tiny else "BCDEF"))
