"""Score fitted networks, and compare them."""
