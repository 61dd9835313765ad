"""From users' image files to the pixels that a model sees."""
