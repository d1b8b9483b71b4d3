"""Sample from inference servers: vLLM, SGLang, llama.cpp, Ollama, transformers, OpenAI."""

from typing import TYPE_CHECKING, Any

from abscon.sampling.servers.options import SERVER_KINDS, ServerOptions
from abscon.sampling.servers.secrets import has_secret, public_url, redact, secrets_of

if TYPE_CHECKING:
    from abscon.sampling.servers.backend import ServerBackend

__all__ = [
    "SERVER_KINDS",
    "ServerBackend",
    "ServerOptions",
    "has_secret",
    "public_url",
    "redact",
    "secrets_of",
]


def __getattr__(name: str) -> Any:
    # The command line reads the options at start-up, and should not pay for an HTTP client.
    if name != "ServerBackend":
        raise AttributeError(name)
    from abscon.sampling.servers.backend import ServerBackend

    return ServerBackend
