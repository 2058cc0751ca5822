"""What the estimators are built from: their base class, and the checks and sums of samples."""
