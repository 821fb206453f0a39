"""Hatchling's hook for the wheel: builds the tools with tools/dev, and the extension for the Python that runs it."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

import nanobind
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# nanobind keeps to Python's stable ABI from this version on.
STABLE_SINCE = (3, 12)


class WheelHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build = Path(self.root, "build")
        stage, extension = build / "wheel", build / f"python-{sys.implementation.cache_tag}"
        shutil.rmtree(stage, ignore_errors=True)
        self.dev("build", "hlx-installed")
        self.dev("exec", "cmake", "--install", build, "--prefix", stage, "--strip")
        settings = {
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_CXX_COMPILER": "g++",
            "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
            "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
            "CMAKE_PREFIX_PATH": f"{stage};{nanobind.cmake_dir()}",
            "Python_EXECUTABLE": sys.executable,
        }
        definitions = [f"-D{name}={value}" for name, value in settings.items()]
        self.dev("exec", "cmake", "-GNinja", "-S", Path(__file__).parent, "-B", extension, *definitions)
        self.dev("exec", "cmake", "--build", extension)
        self.dev("exec", "cmake", "--install", extension, "--prefix", stage, "--strip")

        own = "cp{}{}".format(*sys.version_info[:2])
        python = "cp312-abi3" if sys.version_info >= STABLE_SINCE else f"{own}-{own}"
        build_data["tag"] = f"{python}-{sysconfig.get_platform().replace('-', '_')}"
        build_data["pure_python"] = False
        build_data["force_include"][str(stage)] = "hlx"

    def dev(self, *words: object) -> None:
        subprocess.run([Path(self.root, "tools/dev"), *map(str, words)], check=True, stdout=sys.stderr)
