"""What joins operations: training with its exports and encoding, remixing, and tuning."""
