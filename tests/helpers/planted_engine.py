"""The event loop of `planted`: a bank simulator that imports nothing from jockeyq."""

from collections import namedtuple

import numpy as np
from numba import njit

WORDS = ["arrive", "block", "start", "depart", "jockey", "rest_start", "rest_end", "walk_end", "abandon", ""]
ARRIVE, BLOCK, START, DEPART, JOCKEY, REST_START, REST_END, WALK_END, ABANDON, SILENT = range(10)
BUGS = [
    *(None, "ignores-idle", "capacity-of-queue", "uniform-service", "gap-before", "served-in-rest"),
    *("wait-restarts", "idles", "two-at-once", "overtakes", "vanishes", "hurries", "slows-down"),
    *("sticky-service", "alternating-ties", "front-jockeys", "regular-arrivals"),
]
(NONE, IGNORES_IDLE, CAPACITY_OF_QUEUE, UNIFORM, GAP_BEFORE, SERVED_IN_REST, WAIT_RESTARTS, IDLES) = range(8)
(TWO_AT_ONCE, OVERTAKES, VANISHES, HURRIES, SLOWS, STICKY, ALTERNATES, FRONT, REGULAR) = range(8, 17)
Setting = namedtuple(
    "Setting",
    "capacity arrival population shared routing first nearest rest_when rest_chance walk patience discipline "
    "bug horizon events",
)
# Columns of the log before the state, and of a customer.
TIME, WORD, TELLER, WHO, FROM, FINAL, STATE = range(7)
CAME, BEGAN, LEFT, WHERE, FATE = range(5)


@njit(cache=True)
def run(rng, s, service, rest, setup, jockey):
    c = len(service)
    rows = 4 * s.events + 16
    log, people = np.empty((rows, STATE + 3 * c + 1)), np.full((s.events + 2, 5), np.nan)
    queue, size = np.zeros((c + 2, 5000), np.int64), np.zeros(c + 2, np.int64)  # then the line and walkers
    k, walkers, goal = np.zeros(c, np.int64), np.zeros(c, np.int64), np.zeros(s.events + 2, np.int64)
    # Two places at each counter; only a bug uses the second.
    held, due, previous = np.full(2 * c, -1), np.full(2 * c, np.inf), np.ones(c)
    now, used, came, inside, turn, next_regular = 0.0, 0, 0, 0, 0, 0.0
    word, i, who, source = SILENT, -1, -1, -1
    pending = np.zeros((8, 2), np.int64)  # what is left to do in this instant, as a stack

    def length(j):
        return size[j] + (held[j] >= 0) + (held[c + j] >= 0)

    def take(line, place):
        taken = queue[line, place]
        size[line] -= 1
        for p in range(place, size[line]):
            queue[line, p] = queue[line, p + 1]
        return taken

    def put(line, person):
        queue[line, size[line]] = person
        size[line] += 1

    def pick(scores):
        best, chosen, ties = np.inf, -1, 0
        for j in range(c):
            if scores[j] < best:
                best, chosen, ties = scores[j], j, 1
            elif scores[j] == best and (not s.first or (s.routing == 3 and best == 0)):
                ties += 1
                if rng.random() * ties < 1:
                    chosen = j
        return chosen

    ready, after_service, may_jockey, serve = 0, 1, 2, 3
    scores, todo, events = np.zeros(c), 0, 0
    while True:
        if word >= 0:
            log[used, TIME], log[used, WORD], log[used, TELLER] = now, word, i + 1
            log[used, WHO], log[used, FROM], log[used, FINAL] = who + 1, source + 1, 0
            for j in range(c):
                log[used, STATE + j], log[used, STATE + c + j] = length(j), k[j]
                log[used, STATE + 2 * c + j] = walkers[j]
            log[used, STATE + 3 * c] = size[c]
            used += 1
        word, who, source = -1, -1, -1
        if todo:
            todo -= 1
            step, seat = pending[todo, 0], pending[todo, 1]
            i = seat % c
            line = c if s.shared else i
            if step == may_jockey:
                for j in range(c):
                    far = length(j) - length(i) - (s.bug == GAP_BEFORE) < 2
                    scores[j] = np.inf if far else abs(j - i) + 0.1 * (j > i) + 1 if s.nearest else -length(j)
                j = pick(scores) if scores.min() < np.inf else -1
                gap = length(j) - length(i) - (s.bug == GAP_BEFORE)
                if j >= 0 and size[j] and rng.random() < jockey[min(gap - 2, len(jockey) - 1)]:
                    word, source, who = JOCKEY, j, take(j, 0 if s.bug == FRONT else size[j] - 1)
                    if s.bug == WAIT_RESTARTS:
                        people[who, CAME] = now
                    put(c + 1 if s.walk else i, who)
                    goal[who] = i
                    walkers[i] += s.walk > 0
                    if s.bug == SERVED_IN_REST and length(i) == 1:
                        pending[todo - 1, 0], pending[todo - 1, 1] = ready, c + i
                        pending[todo, 0], pending[todo, 1] = after_service, i
                        todo += 1
            elif step == after_service:
                if rest[i] and (s.rest_when == 0 or size[line] == 0) and rng.random() < s.rest_chance:
                    word, k[i], due[i] = REST_START, -1, now + rng.exponential() / rest[i]
                elif not (s.bug == IDLES and rng.random() < 0.01):
                    pending[todo, 0] = ready
                    todo += 1
            elif step == ready and size[line] and held[seat] < 0:
                place = 0 if s.discipline == 0 else size[line] - 1
                if s.discipline == 2 or (s.bug == OVERTAKES and rng.random() < 0.05):
                    place = int(rng.random() * size[line])
                held[seat] = take(line, place)
                if setup[i]:
                    word, k[i], due[i] = SILENT, 2, now + rng.exponential() / setup[i]
                else:
                    pending[todo, 0] = serve
                    todo += 1
            elif step == serve:
                draw = 2 * rng.random() if s.bug == UNIFORM else rng.exponential()
                if s.bug == STICKY and rng.random() < 0.1:
                    draw = previous[i]
                previous[i] = draw
                if s.bug == HURRIES:
                    draw *= 0.85 if size[line] > 1 else 1.05
                if s.bug == SLOWS:
                    draw *= 0.9 + 0.2 * events / s.events
                word, who, due[seat] = START, held[seat], now + draw / service[i]
                k[i] = k[i] if seat >= c else 1
                people[who, BEGAN], people[who, WHERE] = now, i + 1
            continue
        log[used - 1, FINAL] = 1
        arrivals = s.arrival * (s.population - inside if s.population else 1)
        walking, leaving = s.walk * size[c + 1], s.patience * size[: c + 1].sum()
        total, seat = arrivals + walking + leaving, due.argmin()
        other = now + rng.exponential() / total if total else np.inf
        if s.bug == REGULAR:
            other = next_regular
        if min(other, due[seat]) > s.horizon or events == s.events or size.max() > 4990:
            return log[:used], people[:came]
        now, events, which = min(other, due[seat]), events + 1, rng.random() * total
        if due[seat] <= other:
            i, due[seat] = seat % c, np.inf
            pending[0, 0], pending[0, 1], todo = ready, seat, 1
            if seat >= c or k[i] == 1:
                word, who, held[seat] = DEPART, held[seat], -1
                people[who, LEFT], people[who, FATE] = now, 0
                inside -= 1
                todo = 0
                if seat < c:
                    k[i], pending[0, 0], pending[1, 0], pending[1, 1], todo = (
                        0,
                        after_service,
                        may_jockey,
                        i,
                        2,
                    )
            elif k[i] == 2:
                pending[0, 0] = serve
            else:
                word, k[i] = REST_END, 0
                if s.rest_when == 2 and size[c if s.shared else i] == 0:
                    word, k[i], due[i] = -1, -1, now + rng.exponential() / rest[i]
            continue
        if which < arrivals:
            who, came, word = came, came + 1, ARRIVE
            people[who, CAME], next_regular = (
                now,
                now + (rng.exponential() + rng.exponential()) / 2 / s.arrival,
            )
            if (size[: c + 1].sum() if s.bug == CAPACITY_OF_QUEUE else inside) >= s.capacity:
                word, i, people[who, FATE] = BLOCK, -1, 1
                continue
            for j in range(c):
                idle_first = -1 if k[j] == 0 and s.bug != IGNORES_IDLE else length(j)
                scores[j] = (idle_first, length(j), size[j], 0)[s.routing]
                if s.shared:
                    scores[j] = -1 if k[j] == 0 else 0
            i = pick(scores)
            if s.bug == ALTERNATES and scores.min() == scores.max():
                i, turn = turn % c, turn + 1
            if s.shared and k[i] != 0:
                i = -1
            if s.bug == VANISHES and i >= 0 and k[i] != 0 and rng.random() < 0.002:
                continue
            put(c if s.shared else i, who)
            inside += 1
        elif which < arrivals + walking:
            word, who = WALK_END, take(c + 1, int(rng.random() * size[c + 1]))
            i = goal[who]
            walkers[i] -= 1
            put(i, who)
        else:
            place, i = int(rng.random() * size[: c + 1].sum()), 0
            while place >= size[i]:
                place, i = place - size[i], i + 1
            word, who, i = ABANDON, take(i, place), i if i < c else -1
            people[who, LEFT], people[who, FATE] = now, 2
            inside -= 1
            continue
        if i >= 0 and (k[i] == 0 or (s.bug == TWO_AT_ONCE and k[i] == 1 and rng.random() < 0.02)):
            pending[0, 0], pending[0, 1], todo = ready, i + c * (k[i] != 0), 1
