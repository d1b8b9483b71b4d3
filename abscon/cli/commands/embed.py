from typing import Annotated

import typer

from abscon.cli.console import progress_bar, tell
from abscon.cli.options import DEFAULT_DB, Db, RunName
from abscon.errors import AbsconError


def command(
    name: RunName,
    featurizer: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="minilm, scibert, mathbert, roberta, a Hub id or a folder; "
            "else the run's own, or minilm.",
        ),
    ] = None,
    masked: Annotated[
        bool, typer.Option("--masked", help="Embed each text with its final answer removed.")
    ] = False,
    device: Annotated[str, typer.Option(metavar="DEVICE", help="auto, cpu, cuda or mps.")] = "auto",
    db: Db = DEFAULT_DB,
) -> None:
    """Add a featurizer to a run, or finish the embeddings that it lacks."""
    from abscon.embedding import DEFAULT_FEATURIZER, embed_run, featurizer_name
    from abscon.store import open_store
    from abscon.store.embeddings import Features, kept_features
    from abscon.store.runs import count_run, get_run

    store = open_store(db)
    run = get_run(store, name)
    store.require_writable()
    kept = kept_features(store, run)
    own = kept[0].featurizer if kept else DEFAULT_FEATURIZER
    chosen = featurizer_name(own if featurizer is None else featurizer)
    if chosen is None:
        raise AbsconError("`none` embeds nothing; name a featurizer, such as minilm.")
    wanted = [Features(chosen, masked)]
    # With nothing to embed, a misspelt name would not be tried, and would stay on the run.
    if wanted[0] not in kept and not count_run(store, run).samples:
        raise AbsconError(f"The run {name!r} has no samples yet; embed it once it has some.")
    if featurizer is None and not masked:
        wanted += kept
    for features in dict.fromkeys(wanted):
        with progress_bar() as progress:
            texts = embed_run(store, run, features, device=device, progress=progress)
        label = features.featurizer + (", masked" if features.masked else "")
        tell(f"{name} ({label}): embedded {texts:,} new texts.")
