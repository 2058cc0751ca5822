"""What every layer stands on. None of it is public."""
