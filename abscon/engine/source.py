"""Where a model comes from, and which version of it. Nothing here imports torch."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from abscon.errors import AbsconError
from abscon.paths import user_path

MODELS = {
    "phi-1.5": "microsoft/phi-1_5",
    "phi-2": "microsoft/phi-2",
    "llama-2-7b": "meta-llama/Llama-2-7b-hf",
    "mistral-7b": "mistralai/Mistral-7B-v0.1",
}
_MODEL_SUFFIXES = {".json", ".jinja", ".model", ".safetensors", ".bin"}

# Else a model with only .bin weights is downloaded a second time, converted, in the background.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")


def model_name(given: str) -> str:
    """The one name under which a model is stored: its Hub id, or its folder's full path."""
    folder = user_path(given)
    return MODELS.get(given.lower()) or (str(folder.resolve()) if folder.is_dir() else given)


def is_folder(name: str) -> bool:
    return Path(name).is_dir()


def find_revision(name: str, wanted: str | None) -> str:
    """The Hub's commit, or for a folder a digest that changes when its weights do."""
    if is_folder(name):
        return _digest(Path(name))
    from huggingface_hub import hf_hub_download

    with explaining_load_errors(name):
        return Path(hf_hub_download(name, "config.json", revision=wanted)).parent.name


def _digest(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        raise AbsconError(f"{folder} has no config.json; name a folder that holds a model.")
    digest = hashlib.sha256()
    for file in sorted(path for path in folder.iterdir() if path.suffix in _MODEL_SUFFIXES):
        # Pieces from all over each file: reading many gigabytes would slow every command.
        size, piece = file.stat().st_size, 4096
        with file.open("rb") as stream:
            for start in range(0, size, max(piece, size // 1024)):
                stream.seek(start)
                digest.update(stream.read(piece))
    return digest.hexdigest()[:40]


@contextmanager
def explaining_load_errors(name: str) -> Iterator[None]:
    """Turn the many ways in which a download or a load fails into one line."""
    from huggingface_hub import constants

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    offline = constants.HF_HUB_OFFLINE
    # With no network, each file of a model that is already here would be retried for a minute.
    constants.HF_HUB_OFFLINE = offline or not (is_folder(name) or _hub_answers())
    try:
        yield
    except AbsconError:
        raise
    except Exception as error:
        raise AbsconError(_explain(name, error)) from error
    finally:
        constants.HF_HUB_OFFLINE = offline


def _hub_answers() -> bool:
    from huggingface_hub import constants, get_session

    try:
        get_session().head(constants.ENDPOINT, timeout=10)
    except Exception:  # the client library, and so its exceptions, vary with the Hub's version
        return False
    return True


def _explain(name: str, error: BaseException) -> str:
    from huggingface_hub import errors

    causes = [error]
    while cause := causes[-1].__cause__:
        causes.append(cause)

    def caused_by(*kinds: type[BaseException]) -> bool:
        return any(isinstance(cause, kinds) for cause in causes)

    if caused_by(errors.GatedRepoError):
        return f"{name} is gated; ask for access at huggingface.co/{name}, then `hf auth login`."
    if caused_by(errors.RevisionNotFoundError):
        return f"{name} has no such revision; check --revision."
    if caused_by(errors.RepositoryNotFoundError, errors.HFValidationError):
        return f"{name} is neither a folder nor a model on the Hub; check it, or `hf auth login`."
    if caused_by(errors.RemoteEntryNotFoundError):
        return f"The Hub has no transformers model named {name}; check the name."
    for cause in causes:
        if isinstance(cause, errors.HfHubHTTPError):
            status = cause.response.status_code
            return f"The Hub refused {name} (HTTP {status}); check the name and your access."
    if caused_by(errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled, ConnectionError):
        return f"{name} is not downloaded and the Hub is out of reach; connect, or name a folder."
    if "trust_remote_code" in str(error):
        return f"{name} needs to run its own code; read it, then pass --trust-remote-code."
    return f"Could not load {name}: {next(iter(str(error).strip().splitlines()), repr(error))}"
