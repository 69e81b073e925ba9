"""What to train, on which rows, and whether the result may go live."""
