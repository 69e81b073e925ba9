"""The copies of a stream in other tools. They only ever follow the ledger, and no night depends on them."""
