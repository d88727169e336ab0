"""A bank of parallel queues with jockeying and teller rest: solved exactly, simulated, and validated."""

from importlib import import_module
from typing import Any

# Names load on first use, because numba and the other engines take a second to import.
_HOMES = {
    "Bank": "model.bank",
    "JockeyqError": "support.errors",
    "solve": "analytic.solution",
    "simulate": "simulating",
    "walkthrough": "simulating",
    "check": "validate.check",
    "check_folder": "validate.folder",
    "sweep": "report.sweep",
    "wait": "analytic.waiting",
    "transient": "analytic.transient",
    "day": "analytic.day",
    "staff": "analytic.staffing",
    "solve_exact": "analytic.algebra.fractions",
    "formula": "analytic.algebra.formulas",
    "balance_equations": "analytic.algebra.equations",
    "sensitivities": "analytic.sensitivity",
    "Chain": "analytic.custom",
    "export": "analytic.export",
    "write_report": "report.document",
    "save": "report.storage",
    "load": "report.storage",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jockeyq' has no attribute {name!r}")
    return getattr(import_module(f"jockeyq.{_HOMES[name]}"), name)
