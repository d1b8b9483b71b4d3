"""Sample chain-of-thought rationales once; vote, cluster and diagnose them for ever.

The names of `abscon.api` are offered here. They load on first use, so that commands start fast.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from abscon.api import *  # noqa: F403
else:

    def __getattr__(name):
        # `from abscon import store` asks here before it imports the subpackage.
        public = name.isidentifier() and (name == "__all__" or not name.startswith("_"))
        if public and not find_spec(f"abscon.{name}"):
            api = import_module("abscon.api")
            if name in (*api.__all__, "__all__"):
                return getattr(api, name)
        raise AttributeError(f"module 'abscon' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *import_module("abscon.api").__all__})
