"""L in SymPy's sparse exact matrices. Usage: python -m peers.sympy_algebra fractions|one|four CAPACITY"""

import json
import sys
import time

import sympy
from peers.model import explore, params
from sympy.polys.matrices import DomainMatrix

job, capacity = sys.argv[1:3]
lam, mu, gamma, q = sympy.symbols("lam mu gamma q")
model = params(f"A{capacity}", sympy.Rational)
free = {"fractions": [], "one": [lam], "four": [lam, mu, gamma, q]}[job]
if job != "fractions":
    model["lam"] = lam
if job == "four":
    model.update(mu=[mu, mu], gamma=gamma, q=[q] * 3)
field = sympy.QQ.frac_field(*free) if free else sympy.QQ

began = time.process_time()
levels, sources, targets, rates = explore(model)
rows = {state: {} for state in range(len(levels))}
for source, target, rate in zip(sources, targets, map(field.from_sympy, rates), strict=True):
    rows[target][source] = rows[target].get(source, field.zero) + rate
    rows[source][source] = rows[source].get(source, field.zero) - rate
weights = DomainMatrix(rows, (len(levels),) * 2, field).nullspace().to_list()[0]
mean = sum(level * weight for level, weight in zip(levels, weights, strict=True)) / sum(weights)
seconds = time.process_time() - began

point = {lam: sympy.Rational(3, 2), mu: 1, gamma: 4, q: sympy.Rational(1, 2)}
print(json.dumps({"seconds": seconds, "L": float(field.to_sympy(mean).xreplace(point))}))
