"""Narrowband estimators, for antenna arrays."""
