"""A plugin from outside: the one in the manual, installed by pip and found by its entry point."""

import json
import re
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

from headwater.protocols import conformance
from tests.support.server import HEADWATER
from tests.support.services.base import protocol_for

MANUAL = Path(__file__).parents[3] / "docs" / "extending.md"
CODE = re.search(r"```python\n(# tides\.py\n.*?)```", MANUAL.read_text(), re.S)[1]
WHEEL = {
    "tides.py": CODE,
    "tides-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tides\nVersion: 1\n",
    "tides-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "tides-1.dist-info/entry_points.txt": "[headwater.protocols]\ntides = tides:Tides\n",
    "tides-1.dist-info/RECORD": "",
}


def test_an_installed_plugin_is_scrolled(tmp_path, settings, environment):
    wheel = tmp_path / "tides-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in WHEEL.items():
            archive.writestr(name, text)
    install = [
        "install",
        "--quiet",
        "--no-index",
        "--disable-pip-version-check",
        "--target",
        tmp_path / "site",
    ]
    subprocess.run([sys.executable, "-m", "pip", *install, wheel], check=True)
    (settings.home / "sources" / "harbour.yaml").write_text("protocol: tides\ncount: 95\n")
    printed = subprocess.check_output(
        [HEADWATER, "read", "--stream", "harbour:", "--limit", "200", "--json"],
        env={**environment, "PYTHONPATH": str(tmp_path / "site")},
    )
    assert [entry["id"] for entry in json.loads(printed)["items"]] == [str(n) for n in range(95, 0, -1)]


async def test_the_plugin_conforms(tmp_path):
    (tmp_path / "tides.py").write_text(CODE)
    tides = protocol_for(runpy.run_path(tmp_path / "tides.py")["Tides"], None, "", count=12)
    await conformance.check(tides, "", [str(n) for n in range(12, 0, -1)])
