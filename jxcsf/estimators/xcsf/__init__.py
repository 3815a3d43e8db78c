"""XCSF on tables: the regressor, the classifier and all that they share."""
