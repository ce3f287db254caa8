import runpy

import pytest

from support.shared import PROJECT

GENERATOR = runpy.run_path(str(PROJECT / "docs" / "generate.py"))


@pytest.mark.parametrize("page", GENERATOR["PAGES"])
def test_generated_page_is_up_to_date(page):
    written = (PROJECT / "docs" / page).read_text(encoding="utf-8")
    assert written == GENERATOR["render"](page), "run `python docs/generate.py`"
