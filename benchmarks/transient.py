"""Transients, waiting times and days. Usage: transient.py [storm wait day shifts staff far]"""

import sys
from pathlib import Path

from timing import print_table, race, readable  # isort: skip
from workloads import WORKLOADS

from jockeyq import Bank, day, staff, transient, wait
from jockeyq.model.timetable import read_periods

EXAMPLES = Path(__file__).parents[1] / "examples"
L_AT_100 = 9.09378376148389
PERIODS = read_periods(EXAMPLES / "branch_periods.csv", "minutes")
ONE_LINE = Bank.load(EXAMPLES / "branch.toml", **PERIODS)
SEVEN_QUEUES = Bank.load(EXAMPLES / "law_kelton.toml", tellers=7, **PERIODS)
ALL_DAY = SEVEN_QUEUES.replace(on_duty=None)

JOBS = {
    "wait": {"200 points of the wait on B": lambda: wait(WORKLOADS["B"], points=200)},
    "day": {
        "16 periods, one line, 3 to 7 tellers, with `within`": lambda: day(ONE_LINE, within=5),
        "16 periods, 7 queues with jockeying": lambda: day(ALL_DAY),
        "the same with `within`": lambda: day(ALL_DAY, within=5),
    },
    "shifts": {"the same with 3 to 7 on duty": lambda: day(SEVEN_QUEUES, within=5)},
    "staff": {"a roster for 16 periods, one line": lambda: staff(ONE_LINE, within=5, per_period=True)},
    "far": {"`L(1e6)` on B": lambda: transient(WORKLOADS["B"], 1e6)},
}


def beside_storm():
    import stormpy
    from peers.model import params
    from peers.prism_model import prism
    from peers.storm_util import check, parse

    def storm():
        program = parse(prism(**params("B", str)))
        wanted = stormpy.parse_properties('R{"L"}=? [I=100]', program)
        return check(stormpy.build_model(program), wanted[0])

    results = race({"jockeyq": lambda: transient(WORKLOADS["B"], 100).measures["L"][0], "Storm": storm}, 7)
    rows = [
        (
            name,
            readable(seconds),
            f"{abs(value / L_AT_100 - 1):.0e}",
            f"{seconds / results['jockeyq'][0]:.3g}x",
        )
        for name, (seconds, value) in results.items()
    ]
    print_table(["`L(100)` on B, build included", "time", "relative error", "over jockeyq's"], rows)


if __name__ == "__main__":
    chosen = sys.argv[1:] or ["storm", *JOBS]
    day(WORKLOADS["A"].replace(closes=5), within=1)  # loads the kernels
    if "storm" in chosen:
        beside_storm()
    jobs = [
        (name, job, 1 if kind in ("shifts", "far") else 3)
        for kind in JOBS
        if kind in chosen
        for name, job in JOBS[kind].items()
    ]
    print_table(
        ["job", "time"], ((name, readable(race({name: job}, rounds)[name][0])) for name, job, rounds in jobs)
    )
