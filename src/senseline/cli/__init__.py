"""The ``senseline`` command: parse, call, print."""
