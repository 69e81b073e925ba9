"""One plain function for each task of the DAG. Start reading at `night.run_day`."""
