import re
import runpy
import shutil
import subprocess
import sys

import pytest

from abscon.analysis import fill_views, load_run
from abscon.resources import DATA
from abscon.store import open_store
from abscon.store.sql import run_query
from abscon.store.views import VIEWS
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(language):
    return [
        pytest.param(code, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, code in enumerate(re.findall(rf"```{language}\n(.*?)```", read(page), re.S))
    ]


def read(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("docs") / "abscon.db"
    shutil.copyfile(DATA / "example.db", path)
    store = open_store(path)
    fill_views(load_run(store, "example"), [view.name for view in VIEWS], ["majority", "recompute"])
    return store


@pytest.mark.parametrize("query", blocks("sql"))
def test_sql_examples_find_rows(store, query):
    assert run_query(store, query).rows


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(store, code, tmp_path):
    script = tmp_path / "example.py"
    script.write_text(code, encoding="utf-8")
    done = subprocess.run([sys.executable, script], cwd=store.path.parent, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_the_reference_is_current():
    pages = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["pages"]()
    for name, text in pages.items():
        assert read(ROOT / "docs" / "reference" / name) == text, "run `make reference`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.M)
            slugs = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
            assert anchor in slugs, f"{path}#{anchor}"
