"""The shared-prompt decoder: what it may write, its search, and its packed weights."""
