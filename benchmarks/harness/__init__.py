"""Scoring every model on the same samples."""
