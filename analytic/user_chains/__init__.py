"""What lies behind `Chain`: finding a user's states, and the results on them."""
