"""The process that works through a store's queue, and the means to reach it."""
