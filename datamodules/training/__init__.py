"""Samples to the batches that a detector asks for."""
