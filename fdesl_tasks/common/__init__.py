"""What any package may use: the base of records, wording, progress, and the installed package."""
