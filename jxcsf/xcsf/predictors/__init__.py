"""Local models: what a rule predicts."""
