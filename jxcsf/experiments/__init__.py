"""The papers' protocols, statistics and reports."""
