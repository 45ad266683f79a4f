"""LightGBM models: float64 throughout, left when `x <= threshold`."""
