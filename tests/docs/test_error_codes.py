import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_docs_list_every_code_and_no_other():
    source = "".join(
        file.read_text("utf-8") for folder in ("barkid", "plugins") for file in (ROOT / folder).rglob("*.py")
    )
    page = (ROOT / "docs/errors.md").read_text("utf-8")
    listed = set(re.findall(r"`([a-z]+(?:_[a-z]+)+)`", page))
    anywhere = "".join(file.read_text("utf-8") for file in (ROOT / "docs").glob("*.md"))
    used = set(re.findall(r'\bcode ?= ?"(\w+)"', source))
    assert {code for code in used if f"`{code}`" not in anywhere} == set(), "add them to docs/errors.md"
    assert {code for code in listed if f'"{code}"' not in source} == set()
