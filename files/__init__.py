"""Reading and writing users' text and tables. Nothing here imports torch."""
