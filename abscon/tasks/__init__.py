"""Questions, the data sets that hold them, and the prompts that put them to a model."""

from abscon.tasks.columns import Columns
from abscon.tasks.dataset import Dataset, build_dataset
from abscon.tasks.jsonl import read_jsonl
from abscon.tasks.load import load_dataset
from abscon.tasks.prompts import (
    default_prompt,
    format_question,
    read_prompt,
    shared_part,
    split_prompt,
    stands_in_prompt,
)
from abscon.tasks.public import PUBLIC_DATASETS
from abscon.tasks.question import Question
from abscon.tasks.records import Entry, read_entry

__all__ = [
    "PUBLIC_DATASETS",
    "Columns",
    "Dataset",
    "Entry",
    "Question",
    "build_dataset",
    "default_prompt",
    "format_question",
    "load_dataset",
    "read_entry",
    "read_jsonl",
    "read_prompt",
    "shared_part",
    "split_prompt",
    "stands_in_prompt",
]
