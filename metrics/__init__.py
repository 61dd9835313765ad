"""Report metrics."""
