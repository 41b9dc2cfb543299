"""Forging photographs."""
