"""The operations that join several packages: train, remix, tune and prune."""
