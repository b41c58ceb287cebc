"""Steps and an estimator, fitted together."""
