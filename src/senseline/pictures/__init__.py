"""Matplotlib figures of the kernels' results, for the command line and the datasheets."""

#: Blue is for curves and for low values, and red for marks and for high values.
BLUE, RED = "#1f5fa8", "#d1495b"
