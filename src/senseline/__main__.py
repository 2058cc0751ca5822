"""``python -m senseline``."""

from senseline.cli.app import main

main()
