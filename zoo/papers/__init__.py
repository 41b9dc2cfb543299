"""What the five detectors that papers compare with have in common."""
