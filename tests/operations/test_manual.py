import re
from pathlib import Path

from headwater.settings import Settings


def test_the_deployment_page_lists_every_setting():
    page = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text()
    listed = re.findall(r"^\| `HEADWATER_(\w+)`", page, re.M)
    assert sorted(listed) == sorted(name.upper() for name in Settings.__struct_fields__)
