"""The operations that use several packages together: train, remix, tune, prune and audit."""
