"""The bank of bank.toml in Ciw, with Ciw's own records.

    python ciw_bank.py records.csv
    jockeyq validate bank.toml records.csv

Each teller is a node. Ciw has no rest or jockeying, so subclasses add them. A customer who jockeys keeps
their arrival date and gets one record, at the node that served them.
"""

import csv
import math
import random
import sys

import ciw

CAPACITY, ARRIVAL_RATE, SERVICE_RATES, REST_RATE = 10, 1.5, (1.2, 0.8), 4.0
JOCKEY = {2: 0.3, 3: 0.6, 4: 0.9}  # by gap; the last holds for larger gaps too


class Door(ciw.ArrivalNode):
    def release_individual(self, next_node, next_individual):
        tellers = self.simulation.transitive_nodes
        fewest = min(teller.number_of_individuals for teller in tellers)
        shortest = [teller for teller in tellers if teller.number_of_individuals == fewest]
        idle = [teller for teller in shortest if not fewest and not teller.resting]
        super().release_individual(random.choice(idle or shortest), next_individual)


class Teller(ciw.Node):
    rest_ends = math.inf

    @property
    def resting(self):
        return self.rest_ends < math.inf

    def find_free_server(self, ind):
        return None if self.resting else super().find_free_server(ind)

    def begin_service_if_possible_release(self, next_individual, newly_free_server):
        """Ciw calls this once the served customer has left."""
        self.rest_ends = self.now + random.expovariate(REST_RATE)
        other = self.simulation.transitive_nodes[2 - self.id_number]
        gap = other.number_of_individuals - self.number_of_individuals
        if gap >= 2 and random.random() < JOCKEY[min(gap, max(JOCKEY))]:
            mover = other.individuals[0].pop()
            other.number_of_individuals -= 1
            arrived = mover.arrival_date
            self.accept(mover)
            mover.arrival_date = arrived

    def update_next_event_date(self):
        super().update_next_event_date()
        if self.resting:
            self.next_event_date = self.rest_ends

    def have_event(self):
        if self.resting:
            self.rest_ends = math.inf
            super().begin_service_if_possible_release(None, self.servers[0])
        else:
            super().have_event()


def run(horizon, seed):
    """Ciw's records, which `jockeyq.check` takes as they are."""
    network = ciw.create_network(
        arrival_distributions=[ciw.dists.Exponential(ARRIVAL_RATE), None],
        service_distributions=[ciw.dists.Exponential(rate) for rate in SERVICE_RATES],
        number_of_servers=[1, 1],
        routing=[[0.0, 0.0], [0.0, 0.0]],
        system_capacity=CAPACITY,
    )
    ciw.seed(seed)
    simulation = ciw.Simulation(network, node_class=Teller, arrival_node_class=Door)
    simulation.simulate_until_max_time(horizon)
    return simulation.get_all_records()


if __name__ == "__main__":
    records = run(horizon=30_000, seed=1)
    with open(sys.argv[1] if len(sys.argv) > 1 else "records.csv", "w", newline="") as file:
        csv.writer(file).writerows([records[0]._fields, *records])
