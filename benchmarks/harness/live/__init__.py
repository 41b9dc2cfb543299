"""Detectors that run here. Only this part of the harness needs PyTorch."""
