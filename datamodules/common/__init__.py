"""The ground floor of all four folders."""
