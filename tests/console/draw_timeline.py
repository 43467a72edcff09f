"""Redraws docs/images/timeline.png from a real node."""

import io
import tempfile
from pathlib import Path

from PIL import Image

import chromium
from servers import ROOT, Api, Node, link_in
from story import RESOURCE, play_takeover

PICTURE = ROOT / "docs/images/timeline.png"
WIDTH, MARGIN = 1184, 16


def photograph(node: Node) -> bytes:
    project = node.admin("project", "create", "jobs")
    node.freeze_clock()
    play_takeover(node, Api(node, project["api_key"]))
    with chromium.launch() as browser:
        page = browser.new_page(viewport={"width": WIDTH, "height": 900}, device_scale_factor=2)
        page.goto(link_in(node.admin("login-link")["url"]))
        page.get_by_role("button", name="Sign in").click()
        page.locator(f"a[href$='{project['project_id']}']").click()
        page.get_by_role("link", name=RESOURCE).click()
        first, last = page.locator("h1").bounding_box(), page.locator("#timeline").bounding_box()
        assert first and last
        top, bottom = first["y"] - MARGIN, last["y"] + last["height"] + MARGIN
        return page.screenshot(clip={"x": 0, "y": top, "width": WIDTH, "height": bottom - top})


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        node = Node(Path(folder))
        node.start()
        try:
            screenshot = Image.open(io.BytesIO(photograph(node)))
        finally:
            node.stop()
    PICTURE.parent.mkdir(exist_ok=True)
    screenshot.convert("RGB").quantize(256).save(PICTURE, optimize=True)
    print(f"{PICTURE}: {PICTURE.stat().st_size // 1024} KiB")


if __name__ == "__main__":
    main()
