"""State logs and event logs, judged row by row and rule by rule."""
