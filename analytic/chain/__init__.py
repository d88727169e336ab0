"""The bank as a Markov chain: its rules, stated once, and the search for its states."""
