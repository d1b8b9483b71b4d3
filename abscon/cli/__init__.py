"""The command line. It parses flags and prints; the logic lives below it."""
