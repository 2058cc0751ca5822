"""What all estimators and back ends share: arrays, grids, plans and thresholds."""
