"""Reading and writing users' text and tables. Importing it never loads torch."""
