"""Finding, converting and publishing models."""
