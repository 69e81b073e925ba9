"""Rows to scores, for a night and for `fdesl score`, and what a day's scores are worth."""
