"""The ``orb`` core: its commands, its three engines, and the host's driver."""
