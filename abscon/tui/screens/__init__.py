"""One file a screen. Each is imported and mounted after the first paint."""
