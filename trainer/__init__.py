"""Training scripts, trainers and recipes."""
