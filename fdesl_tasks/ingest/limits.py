"""Bounds that lie well above real use, so that a runaway file is refused before it fills the memory."""

LINE_BYTES = 16 * 2**20
"""The longest line, quoted field or JSON record."""
COLUMNS = 50_000
CLASSES = 1_000
TITLE_LINES = 200
"""How far down a header is looked for."""
EXPANSION = 500
"""How many times its own size a compressed file may grow to, once it has passed `EXPANSION_FREE_BYTES`."""
EXPANSION_FREE_BYTES = 64 * 2**20
