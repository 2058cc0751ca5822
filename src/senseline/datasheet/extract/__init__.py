"""Reading what a datasheet says out of the source code."""
