"""One class for each operation: its data, its entrants, and what counts as the same answer."""
