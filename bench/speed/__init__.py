"""Timings beside the peers. Not shipped: run `python -m speed --help` from the `bench` folder."""
