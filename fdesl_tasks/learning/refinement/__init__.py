"""Asks for the labels that teach most, and corrects a fitted model with them. The model is a black box."""
