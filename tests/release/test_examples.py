"""The examples in the manual of 0.1.0 still run, whatever the manual says now."""

import pytest
from manual import EXAMPLE, PAGES, ROOT, run_examples

RELEASED = sorted((ROOT / "tests" / "fixtures" / "manual-0.1.0").glob("*.md"))


def examples(page):
    return set(EXAMPLE.findall(page.read_text("utf-8")))


@pytest.mark.parametrize("page", RELEASED, ids=lambda page: page.name)
def test_the_released_examples_run(page, tmp_path, monkeypatch):
    if examples(page) <= set().union(*map(examples, PAGES)):
        pytest.skip("test_docs.py runs these examples: they all still stand in the manual")
    run_examples(page, tmp_path, monkeypatch)
