"""The headless Chromium on PATH."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

# No host name resolves, so a page that needed a CDN would break.
LOOPBACK_ONLY = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
# Playwright turns the cache behind the Back button off, and people's browsers have it on.
NO_PAGE_CACHE = "--disable-back-forward-cache"


@contextmanager
def launch() -> Iterator[Browser]:
    program = shutil.which("chromium")
    assert program, "chromium is not on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=LOOPBACK_ONLY, ignore_default_args=[NO_PAGE_CACHE]
        )
        try:
            yield browser
        finally:
            browser.close()
