"""Error estimates: how well a rule predicts."""
