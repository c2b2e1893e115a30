"""Theme files and their loader. Internal."""
