"""Build and solve, beside the fastest accurate peer. Usage: steady.py [A B C D E F sweep process]"""

import shutil
import subprocess
import sys
import time
from functools import partial

from timing import print_table, race, readable  # isort: skip
import numpy as np
from peers import scipy_steady, storm_steady
from workloads import WORKLOADS

from jockeyq import solve, sweep

# A peer is left out where it is known to be far behind the other, or not to reach 1e-9.
PEERS = {"A": "SciPy", "B": "SciPy", "C": "SciPy", "D": "Storm", "E": "Storm", "F": "SciPy"}
SOLVERS = {"SciPy": scipy_steady.solve, "Storm": storm_steady.solve}
ROUNDS = {"A": 201, "C": 1, "F": 21}


def ours(name):
    measures = solve(WORKLOADS[name]).measures
    return measures["L"], measures["p_block"]


def compared(job, results):
    seconds, answer = results.pop("jockeyq")
    accurate = {
        peer: taken for peer, (taken, theirs) in results.items() if np.allclose(theirs, answer, 1e-9, 0)
    }
    peer = min(accurate, key=accurate.get)
    return job, readable(seconds), f"{peer}, {readable(accurate[peer])}", f"{accurate[peer] / seconds:.3g}x"


def workload(name):
    ours(name)
    sides = {
        "jockeyq": partial(ours, name),
        **{peer: partial(SOLVERS[peer], name) for peer in PEERS[name].split()},
    }
    return compared(name, race(sides, ROUNDS.get(name, 7)))


def thousand_points():
    def our_sweep():
        measures = sweep(
            WORKLOADS["A"].replace(capacity=20), {"arrival_rate": "0.1:3:1000"}, workers=1
        ).measures
        return np.column_stack([measures["L"], measures["p_block"]])

    our_sweep()
    sides = {"jockeyq": our_sweep, "SciPy": partial(scipy_steady.sweep, "A20", np.linspace(0.1, 3, 1000))}
    return compared("1,000-point sweep", race(sides))


def whole_process():
    commands = {
        "jockeyq": [shutil.which("jockeyq"), "solve"],
        "imports": [sys.executable, "-c", "import numba, scipy.sparse"],
    }
    sides = {
        name: partial(subprocess.run, command, capture_output=True, check=True)
        for name, command in commands.items()
    }
    (seconds, _), (imports, _) = race(sides, 11, time.perf_counter).values()
    return (
        "`jockeyq solve`, whole process",
        readable(seconds),
        f"importing numba and scipy.sparse, {readable(imports)}",
        f"{seconds / imports:.2f} of its time",
    )


if __name__ == "__main__":
    jobs = {
        **{name: partial(workload, name) for name in WORKLOADS},
        "sweep": thousand_points,
        "process": whole_process,
    }
    print_table(["job", "jockeyq", "peer", "ratio"], (jobs[name]() for name in sys.argv[1:] or jobs))
