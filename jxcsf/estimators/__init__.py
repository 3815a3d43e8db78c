"""scikit-learn estimators, which take data in its own units."""
