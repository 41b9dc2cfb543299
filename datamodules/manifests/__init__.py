"""Samples, manifests, and the readers of tables and lists."""
