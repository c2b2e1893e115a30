"""The Typer commands and their Rich output. Internal."""
