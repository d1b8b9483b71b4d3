"""The SQLite store: its tables, and every query."""

from abscon.store.connection import Store, StoreBusy
from abscon.store.opening import open_store

__all__ = ["Store", "StoreBusy", "open_store"]
