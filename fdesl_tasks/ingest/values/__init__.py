"""Cells to names, numbers and times. Each reader gives null for a cell that it cannot read."""
