"""What the graph alone tells, whatever the tables are."""
