"""The Textual app. Internal."""
