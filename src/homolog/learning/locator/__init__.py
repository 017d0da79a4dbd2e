"""The odds by which `locate` ranks its copies."""
