"""Timings, each beside its baseline in the same run: `python -m forgeryzoo.benchmarks.speed`."""
