"""The banks that are timed beside the peers."""

from jockeyq import Bank

_A = Bank.reference()
WORKLOADS = {
    "A": _A,
    "B": _A.replace(capacity=200),
    "C": _A.replace(capacity=1000),
    "D": _A.replace(tellers=3, service_rate=[1.2, 1.0, 0.8], arrival_rate=2.25, capacity=45),
    "E": _A.replace(tellers=4, service_rate=[1.3, 1.1, 0.9, 0.7], arrival_rate=3.0, capacity=24),
    "F": _A.replace(arrival_rate=0.1, capacity=60),
}
