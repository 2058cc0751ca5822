"""Running an estimator over a whole recording, and writing its bearings."""
