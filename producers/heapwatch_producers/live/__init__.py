"""Sources that keep producing: followed files and running processes."""
