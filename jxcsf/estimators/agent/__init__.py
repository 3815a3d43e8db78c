"""The agent for Gymnasium environments, and its parts."""
