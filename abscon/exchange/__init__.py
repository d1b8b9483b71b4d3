"""Samples in and out of a store: import, export, merge, and reading answers again."""

from abscon.exchange.importing import import_file

__all__ = ["import_file"]
