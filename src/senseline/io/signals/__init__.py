"""Array recordings of radio and sound."""
