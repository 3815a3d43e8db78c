"""Conditions: which inputs a rule matches."""
