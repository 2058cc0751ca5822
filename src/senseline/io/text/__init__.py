"""Text files that people type."""
