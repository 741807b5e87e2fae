"""Findings from a snapshot. No I/O but the catalog."""
