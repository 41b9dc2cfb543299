"""Maps to records, and records to a result file."""
