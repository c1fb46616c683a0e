"""The HTML report, and the excerpt of it that a notebook shows."""
