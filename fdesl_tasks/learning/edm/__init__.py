"""The paper: its networks, objective, weights and theory."""
