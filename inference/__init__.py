"""Paths in, reports out."""
