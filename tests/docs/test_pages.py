"""The manual's links lead somewhere, every page is listed, and the generated one is up to date."""

import re
import unittest

from blocks import BLOCK, ROOT, pages
from generate import NODES, nodes_page


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        yield ((page.parent / path).resolve() if path else page), anchor


class Pages(unittest.TestCase):
    def test_each_link_leads_to_a_file_and_a_heading(self):
        broken = [
            f"{page.name}: {target.name}#{anchor}"
            for page in [*pages(), ROOT / "examples/README.md"]
            for target, anchor in links(page)
            if not target.exists() or (anchor and anchor not in anchors(target))
        ]
        self.assertEqual(broken, [])

    def test_each_page_and_each_example_is_listed(self):
        listed = {
            target
            for index in ("README.md", "docs/README.md", "examples/README.md")
            for target, _ in links(ROOT / index)
        }
        self.assertEqual(set(pages()[1:]) - listed, set())
        numbers = {path.name[:2] for path in listed if path.parent.name == "examples"}
        self.assertLessEqual({path.name[:2] for path in ROOT.glob("examples/[0-9]*")}, numbers)

    def test_the_types_of_node_are_as_declared(self):
        page = nodes_page()
        if "## `camera`" not in page:
            self.skipTest("this build has no cameras")
        self.assertEqual(NODES.read_text(), page, "run tests/docs/generate.py")
