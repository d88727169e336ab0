"""Banks for tests: fixed ones, and Hypothesis strategies over the keys."""

from hypothesis import strategies as st

from jockeyq import Bank

REFERENCE = Bank.reference()
ERLANG = {"distribution": "erlang", "phases": 2, "mean": 0.9}
HYPER = {"distribution": "hyperexponential", "probabilities": [0.75, 0.25], "means": [0.5, 2.0]}
PHASES = {"distribution": "phase-type", "initial": [0.5, 0.5], "generator": [[-3, 1], [0.5, -2]]}

ORDINARY_RATES = st.sampled_from([0.5, 0.8, 1, 1.25, 2, 3])
EXTREME_RATES = st.builds("{}e{}".format, st.integers(1, 9), st.integers(-6, 5))


@st.composite
def banks(draw, rates=ORDINARY_RATES, tellers=(1, 3), capacity=(1, 5), phases=True):
    """Any meaningful combination of the keys of a bank with a steady state."""
    count = draw(st.integers(*tellers))
    keys = {"tellers": count, "capacity": draw(st.integers(*capacity))}

    def maybe(key, values):
        if draw(st.booleans()):
            keys[key] = draw(values if isinstance(values, st.SearchStrategy) else st.sampled_from(values))

    def time(activity):
        if phases and draw(st.integers(0, 5)) == 5:
            keys[f"{activity}_time"] = draw(st.sampled_from([ERLANG, HYPER, PHASES]))
        elif activity == "arrival":
            keys["arrival_rate"] = draw(rates)
        else:
            keys[f"{activity}_rate"] = draw(rates | st.lists(rates, min_size=count, max_size=count))

    time("arrival")
    time("service")
    if draw(st.booleans()):
        time("rest")
        maybe("rest_when", ["empty", "empty-repeat"])
        maybe("rest_probability", [0, 0.25, 0.5])
    if draw(st.integers(0, 3)) == 3:
        time("setup")
    if draw(st.integers(0, 3)) == 3:
        keys["queues"] = "shared"
    else:
        maybe("jockey", st.lists(st.sampled_from([0.3, 0, 0.5, 1]), min_size=1, max_size=3))
        maybe("routing", ["shortest", "fewest-waiting", "random"])
        maybe("jockey_from", ["nearest"])
        maybe("walk_rate", rates)
    maybe("ties", ["first"])
    maybe("patience_rate", rates)
    maybe("discipline", ["lifo", "random"])
    if "arrival_rate" in keys:
        maybe("population", st.integers(1, 7))
    return Bank(**keys)
