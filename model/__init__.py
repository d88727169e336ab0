"""What a bank is: its keys, distributions, states and measures."""
