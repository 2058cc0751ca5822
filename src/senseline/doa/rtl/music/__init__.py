"""The ``music`` core, with the fixed-point model that specifies it."""
