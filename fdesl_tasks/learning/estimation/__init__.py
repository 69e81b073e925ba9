"""How accurate a model is on rows that have no labels."""
