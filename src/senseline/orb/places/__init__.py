"""Place recognition: bags of words, and loop closure."""
