"""Exact arithmetic on chains: fractions and rational functions."""
