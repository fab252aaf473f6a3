"""Decision theory on the host: known laws, boundaries, and what a discriminant says."""
