"""Checks of the measures against what a correct run of the same length gives."""
