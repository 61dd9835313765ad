"""Study tables, collation and the vocabulary."""
