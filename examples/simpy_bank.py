"""The bank of bank.toml in SimPy, with a state log.

python simpy_bank.py log.csv
jockeyq validate bank.toml log.csv
"""

import csv
import random
import sys
from collections.abc import Generator

import simpy

CAPACITY, ARRIVAL_RATE, SERVICE_RATES, REST_RATE = 10, 1.5, (1.2, 0.8), 4.0
JOCKEY = {2: 0.3, 3: 0.6, 4: 0.9}  # by gap; the last holds for larger gaps too
IDLE, SERVING, RESTING = 0, 1, -1
COLUMNS = ("time", "n1", "n2", "k1", "k2")

Process = Generator[simpy.Event, None, None]


class SimPyBank:
    def __init__(self, seed: int) -> None:
        self.env, self.random = simpy.Environment(), random.Random(seed)
        self.customers, self.status = [0, 0], [IDLE, IDLE]
        self.rows: list[tuple[float, ...]] = []

    def run(self, horizon: float) -> dict[str, tuple[float, ...]]:
        """The state after every event, as columns."""
        self.log()
        self.env.process(self.door())
        self.env.run(until=horizon)
        return dict(zip(COLUMNS, zip(*self.rows, strict=True), strict=True))

    def log(self) -> None:
        self.rows.append((self.env.now, *self.customers, *self.status))

    def door(self) -> Process:
        while True:
            yield self.env.timeout(self.random.expovariate(ARRIVAL_RATE))
            if sum(self.customers) < CAPACITY:
                idle = [i for i in (0, 1) if self.status[i] == IDLE]
                shortest = [i for i in (0, 1) if self.customers[i] == min(self.customers)]
                chosen = self.random.choice(idle or shortest)
                self.customers[chosen] += 1
                if self.status[chosen] == IDLE:
                    self.status[chosen] = SERVING
                    self.env.process(self.teller(chosen))
            self.log()

    def teller(self, i: int) -> Process:
        while self.status[i] == SERVING:
            yield self.env.timeout(self.random.expovariate(SERVICE_RATES[i]))
            self.complete(i)
            self.status[i] = RESTING
            self.log()
            yield self.env.timeout(self.random.expovariate(REST_RATE))
            self.status[i] = SERVING if self.customers[i] else IDLE
            self.log()

    def complete(self, i: int) -> None:
        self.customers[i] -= 1
        self.jockey_to(i)

    def jockey_to(self, i: int) -> None:
        gap = self.customers[1 - i] - self.customers[i]
        if gap >= 2 and self.random.random() < JOCKEY[min(gap, max(JOCKEY))]:
            self.customers[1 - i] -= 1
            self.customers[i] += 1


def main(bank: SimPyBank) -> None:
    log = bank.run(horizon=60_000)
    with open(sys.argv[1] if len(sys.argv) > 1 else "log.csv", "w", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *zip(*log.values(), strict=True)])


if __name__ == "__main__":
    main(SimPyBank(seed=1))
