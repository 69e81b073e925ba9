"""What is known about a stream: its ledger and every change to it, its versions, and the public pointers."""
