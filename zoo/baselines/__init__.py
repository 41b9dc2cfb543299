"""What a detector has to beat."""
