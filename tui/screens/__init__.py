"""The screens, one for each step from data to export."""
