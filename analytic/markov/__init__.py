"""Solvers for any continuous-time Markov chain. Nothing here knows a bank."""
