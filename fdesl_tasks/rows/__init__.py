"""Tables of rows, dense or sparse, and their Parquet files."""
