"""The fixtures that pytest finds when this package is installed."""

from collections.abc import Iterator

import pytest

from .testing import Project, TemporaryServer


@pytest.fixture(scope="session")
def fencepost_server() -> Iterator[TemporaryServer]:
    """A real Fencepost server, which starts when a test first needs it."""
    with TemporaryServer() as server:
        yield server


@pytest.fixture
def fencepost_project(
    fencepost_server: TemporaryServer, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Project]:
    """An empty project, which FENCEPOST_URL and FENCEPOST_API_KEY name during the test."""
    with fencepost_server.new_project() as project:
        monkeypatch.setenv("FENCEPOST_URL", project.url)
        monkeypatch.setenv("FENCEPOST_API_KEY", project.api_key)
        yield project
