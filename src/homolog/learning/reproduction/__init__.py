"""The tables and figures of both papers' supplements, from the shipped weights."""
