"""Judging a long state log, against the time that polars takes to read it.

python benchmarks/large_log.py [ROWS]
"""

import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import polars
from timing import print_table, race, readable

from jockeyq import Bank, check, simulate

BANK = Bank.reference()
ROWS_PER_UNIT_TIME = 4.33


def peak_memory(path):
    """That of a process which only judges the file; not available on Windows."""
    check(BANK, path)
    if sys.platform == "win32":
        return "not measured"
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{peak / (1e6 if sys.platform == 'darwin' else 1e3):,.0f} MB"


def main(rows=10_000_000):
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh,
    ):
        fresh.submit(int).result()  # started now, since a child inherits its parent's peak
        path = Path(folder) / "log.csv"
        simulate(BANK, horizon=rows / ROWS_PER_UNIT_TIME, replications=1, seed=1, trace=path)
        check(BANK, polars.read_csv(path, n_rows=1000))
        memory = fresh.submit(peak_memory, path).result()
        sides = {"read": lambda: len(polars.read_csv(path)), "check": lambda: check(BANK, path).verdict}
        (reading, length), (judging, verdict) = race(sides, clock=time.perf_counter).values()
    print_table(
        ["rows", "polars.read_csv", "check, reading included", "ratio", "peak memory", "verdict"],
        [[f"{length:,}", readable(reading), readable(judging), f"{judging / reading:.1f}", memory, verdict]],
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
