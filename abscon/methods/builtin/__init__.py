"""The methods that come with abscon. Importing a module registers its methods."""

from abscon.methods.builtin import answers, closeness, confidence, early_stopping, filters

__all__ = ["answers", "closeness", "confidence", "early_stopping", "filters"]
