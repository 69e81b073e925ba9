"""Learns a number: the competing learners, their blend and its bounds, and what labels add."""
