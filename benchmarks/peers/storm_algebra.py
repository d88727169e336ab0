"""L in Storm, exact or parametric. Usage: python -m peers.storm_algebra fractions|one|four CAPACITY"""

import json
import sys
import time

import stormpy
from peers.model import params
from peers.prism_model import prism
from peers.storm_util import check, parse

job, capacity = sys.argv[1:3]
model = params(f"A{capacity}", str)
if job == "one":
    model.update(lam="lam", free=["lam"])
if job == "four":
    model.update(lam="lam", mu=["mu", "mu"], gamma="gamma", q=["q"] * 3, free=["lam", "mu", "gamma", "q"])

began = time.process_time()
program = parse(prism(**model))
built = stormpy.build_model[stormpy.Rational if job == "fractions" else stormpy.RationalFunction](program)
mean = check(built, stormpy.parse_properties('R{"L"}=? [S]', program)[0])
seconds = time.process_time() - began

if job != "fractions":
    point = {"lam": "3/2", "mu": "1", "gamma": "4", "q": "1/2"}
    mean = mean.evaluate(
        {x: stormpy.RationalFunctionCoefficient(point[x.name]) for x in mean.gather_variables()}
    )
print(json.dumps({"seconds": seconds, "L": float(mean)}))
