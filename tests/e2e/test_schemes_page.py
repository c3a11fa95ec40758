"""The table in docs/schemes.md is the catalog's. Run this file as a program to rewrite it."""

import json
import re

from harness import PQKX, ROOT, run

PAGE = ROOT / "docs/schemes.md"
HEADER = """\
| Scheme | Tier | Notion | Public key | Ciphertext | Bits | Failures |
| --- | --- | --- | ---: | ---: | ---: | --- |
"""
ROW = (
    "| `{name}` | {tier} | {notion} | {public_key_bytes} | {ciphertext_bytes} "
    "| {classical_bits} / {quantum_bits} | {failure_rate} |\n"
)


def current_page():
    schemes = json.loads(run(PQKX, "schemes", "--json").stdout)["schemes"]
    own = [scheme for scheme in schemes if scheme["family"] != "liboqs"]
    table = HEADER + "".join(ROW.format(**scheme) for scheme in own)
    page, count = re.subn(r"(?m)^\| Scheme \|.*\n(\|.*\n)*", lambda _: table, PAGE.read_text())
    assert count == 1
    return page


def test_the_page_lists_the_catalog():
    assert PAGE.read_text() == current_page(), f"to update the page, run python3 {__file__}"


if __name__ == "__main__":
    PAGE.write_text(current_page())
