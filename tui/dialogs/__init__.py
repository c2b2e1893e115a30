"""Questions and views that open over a screen."""
