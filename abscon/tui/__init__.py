"""The terminal interface. It shows what `abscon.analysis` finds, and holds no logic of its own."""
