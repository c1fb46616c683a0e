"""From files to Arrow batches: listing them, and the reader of each format."""
