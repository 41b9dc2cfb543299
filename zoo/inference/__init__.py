"""Running a network on pages of any size."""
