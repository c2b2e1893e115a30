"""Everything that toktui does, as values and jobs that any front end can drive. Internal."""
