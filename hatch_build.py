"""Leaves onnxruntime and onnx out where there is no wheel and no marker in pyproject.toml can say so.

Headwater works without them, and says that the embedded models are missing.
"""

import platform

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags


def lacks_onnxruntime() -> bool:
    on_musl = any(tag.startswith("musllinux") for tag in platform_tags())
    # Its wheels for Python 3.14 need macOS 14.
    macos = platform.mac_ver()[0].partition(".")[0]
    return on_musl or (macos in ("11", "12", "13") and int(platform.python_version_tuple()[1]) >= 14)


class Hook(BuildHookInterface):
    def initialize(self, version, build_data):
        if lacks_onnxruntime():
            needed = self.metadata.core.dependencies
            needed[:] = [one for one in needed if not one.startswith("onnx")]
