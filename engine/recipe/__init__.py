"""What the user asks for: the table of options, and the recipes that they make."""
