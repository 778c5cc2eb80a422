"""Column kinds, schemas, encoding, scaling and the estimator base. Internal to the package."""
