"""The methods that come with abscon. Importing a module registers its methods."""

from abscon.methods.builtin import answers

__all__ = ["answers"]
