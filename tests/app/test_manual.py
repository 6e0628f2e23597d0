"""The parts of the manual that can be checked against the code."""

import re

from heapwatch.settings import Settings
from heapwatch_schemas.catalog import event_schemas
from tests.support.processes import REPOSITORY

PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")]


def test_the_settings_page_lists_exactly_the_settings():
    listed = re.findall(r"^\| `(\w+)` \|", (REPOSITORY / "docs/settings.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(Settings.model_fields)


def test_the_events_page_names_every_event():
    page = (REPOSITORY / "docs/events.md").read_text()
    assert [name for name in event_schemas() if f"`{name}`" not in page] == []


def test_every_link_leads_somewhere():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
