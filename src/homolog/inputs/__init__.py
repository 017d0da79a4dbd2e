"""What a caller hands to a job: shapes, ready or still to be read, and options, checked."""
