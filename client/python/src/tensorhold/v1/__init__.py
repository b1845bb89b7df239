"""Messages generated from the wire contract by scripts/generate."""
