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

# Each has roughly as many states as B.
_B = WORKLOADS["B"]
VARIANTS = {
    "B": _B,
    "overload": _B.replace(arrival_rate=3),
    "abandonment": _B.replace(patience_rate=0.01),
    "multiple vacations": _B.replace(rest_when="empty-repeat"),
    "Erlang-3 service": _B.replace(
        capacity=140, service_rate=None, service_time={"distribution": "erlang", "phases": 3, "mean": 1}
    ),
    "walking": _B.replace(capacity=20, walk_rate=3),
    "8 equal tellers": _B.replace(tellers=8, capacity=32, service_rate=1, arrival_rate=6),
    "100 tellers, one line": Bank(
        tellers=100, queues="shared", capacity=400, arrival_rate=75, service_rate=1, rest_rate=4
    ),
    "no jockeying": _B.replace(jockey=0),
    "tellers 100:1, no jockeying": _B.replace(service_rate=[2, 0.02], jockey=0),
    "random routing, no jockeying": _B.replace(capacity=140, routing="random", jockey=0),
}
