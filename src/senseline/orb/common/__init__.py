"""What all back ends share: parameters, checks and constants."""
