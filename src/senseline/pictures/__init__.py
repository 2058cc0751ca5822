"""Matplotlib figures of the kernels' results, for the command line and the datasheets."""

#: The colours of a curve or of what is below, and of a mark or of what is above.
BLUE, RED = "#1f5fa8", "#d1495b"
