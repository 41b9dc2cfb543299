"""The optimiser, the schedule, adapters, and what ends a run."""
