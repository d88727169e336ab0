"""False alarms on correct customer records, and the faults that records show.

python benchmarks/records.py [TRIALS [TRIALS_PER_FAULT]]
"""

import sys
from collections import Counter
from pathlib import Path

from timing import print_table

from jockeyq import Bank, check

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
import planted
from record_trials import correct_records

EVENTS = 200_000


def false_alarms(trials: int) -> None:
    verdicts: Counter[str] = Counter(check(*correct_records(trial)).verdict for trial in range(trials))
    print_table(["correct records", *verdicts], [[str(trials), *map(str, verdicts.values())]])


def faults(trials: int) -> None:
    rows = []
    for name, fault in planted.FAULTS.items():
        if fault.kinds == planted.TABLE:
            continue
        runs, failed, named = 16 if fault.bug == "repeats" else 1, 0, 0
        for seed in range(trials):
            output = planted.simulate(fault.model, fault=fault, seed=seed, events=EVENTS // runs, runs=runs)
            result = check(Bank(**fault.model), output.records())
            failed += result.verdict == "fail"
            named += result.verdict == "fail" and result.suspects[0].key in fault.suspects
        rows.append([name, str(failed), str(named)])
    print_table(["fault", f"fail, of {trials}", "right first suspect"], rows)


if __name__ == "__main__":
    false_alarms(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
    faults(int(sys.argv[2]) if len(sys.argv) > 2 else 20)
