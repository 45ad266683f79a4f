"""XGBoost models: float32 throughout, left when `x < threshold`."""
