"""Every command and its Python function, on a small input, a large one and ten times that.

Usage: commands.py [NAME ...]. Wall-clock time on all cores, with the cache warm. These are not the banks
that the code was tuned on.
"""

import contextlib
import io
import shlex
import subprocess
import sys
import tempfile
import time

from timing import print_table, readable, timed

from jockeyq.cli import run

BANK = """
capacity = 12
arrival_rate = 2.1
service_rate = [1.7, 1.1]
rest_rate = 6
rest_probability = 0.5
jockey = [0.5, 0.8]
routing = "shortest"
"""
# A command, with {} for its size, and three sizes. A chain's states grow with the capacity squared.
JOBS = {
    "solve": ("solve bank.toml --set capacity={}", 12, 300, 950),
    "solve --exact": ("solve bank.toml --exact --set capacity={}", 4, 20, 63),
    "simulate": ("simulate bank.toml --horizon {}", 1000, 100_000, 1_000_000),
    "simulate --trace": ("simulate bank.toml --horizon {0} --trace {0}.csv", 100, 5000, 50_000),
    "validate, a log": ("validate bank.toml {}.csv", 100, 5000, 50_000),
    "validate, no data": ("validate bank.toml --seed 1 --set capacity={}", 12, 60, 190),
    "sweep": ("sweep bank.toml --vary rest_rate=1:9:{} --out sweep.csv", 10, 5000, 50_000),
    "wait": ("wait bank.toml --set capacity={}", 12, 60, 190),
    "transient": ("transient bank.toml --at 5,200 --set capacity={}", 12, 300, 950),
    "day": ("day bank.toml --within 2 --set capacity=40 --set closes={}", 10, 480, 4800),
    "staff": ("staff M/M/1 --set service_rate=1 --within 0.1 --set arrival_rate={}", 3, 40, 400),
    "formula": ("formula bank.toml --symbols rest_rate --set capacity={}", 2, 5, 16),
    "sensitivity": ("sensitivity bank.toml --set capacity={}", 12, 100, 316),
    "export": ("export bank.toml --out bank.mtx --set capacity={}", 12, 100, 316),
    "report": ("report bank.toml --seed 1 --out report.html --set capacity={}", 12, 40, 126),
}


def in_process(arguments):
    with contextlib.redirect_stdout(io.StringIO()):
        return run(arguments)


def cell(command, size):
    arguments = shlex.split(command.format(size))
    inside, status = timed(lambda: in_process(arguments), time.perf_counter)
    process = [sys.executable, "-m", "jockeyq", *arguments]
    whole, _ = timed(lambda: subprocess.run(process, capture_output=True, check=False), time.perf_counter)
    return f"{size:,}: refused" if status == 2 else f"{size:,}: {readable(whole)} ({readable(inside)})"


def row(name, command, *sizes):
    in_process(shlex.split(command.format(sizes[0])))
    return f"`{name}`", *(cell(command, size) for size in sizes)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        with open("bank.toml", "w") as file:
            file.write(BANK)
        chosen = [name for name in JOBS if name.startswith(tuple(sys.argv[1:] or [""]))]
        print_table(
            ["command", "small", "large", "ten times that"], (row(name, *JOBS[name]) for name in chosen)
        )
