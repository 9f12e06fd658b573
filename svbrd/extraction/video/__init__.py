"""Reading frames, and following what moves in them."""
