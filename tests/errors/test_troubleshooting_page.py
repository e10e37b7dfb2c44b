import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/how-to/troubleshooting.md"


def test_each_heading_is_the_message_that_the_build_demands_of_its_cell():
    entries = re.split(r"^### ", PAGE.read_text(), flags=re.MULTILINE)[1:]
    assert entries
    for entry in entries:
        heading = entry.partition("\n")[0]
        assert f':expect: "{heading}"\n' in entry
