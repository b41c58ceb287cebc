"""scikit-learn estimators: each validates once, trains, and holds a frozen model."""
