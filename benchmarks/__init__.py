"""Benchmarks beside the fastest peers. `make bench` sets them up and runs one; see docs/benchmarks.md."""
