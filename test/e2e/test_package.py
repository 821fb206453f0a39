"""The archive, unpacked elsewhere: its tools, its CMake and pkg-config packages, and the C example. And the wheel."""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from harness import ROOT, ToolTest, load_tensors, run

SPEC = "{layers: 1, width: 16, attention: {kind: value_output}, training: {batch: 2, sequence: 16}}"
CONSUMER = """
cmake_minimum_required(VERSION 3.25)
project(consumer C)
find_package(hlx 0.1 REQUIRED)
add_executable(train ${hlx_DIR}/../../../share/hlx/examples/train.c)
target_compile_options(train PRIVATE -std=c99 -Wall -Wextra -pedantic -Werror)
target_link_libraries(train hlx::runtime)
"""
LIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread))\.so")


class PackageTest(ToolTest):
    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.archive = Path(run(ROOT / "tools/scripts/package", "--output", folder).stdout.strip())
        shutil.unpack_archive(cls.archive, folder / "moved here", filter="data")
        (cls.prefix,) = (folder / "moved here").iterdir()

    def test_the_wheel_works_in_a_fresh_environment(self):
        (wheel,) = self.archive.parent.glob("*.whl")
        tools = self.folder / "venv/bin"
        # NumPy comes from the build's environment, so that nothing is downloaded.
        run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", tools.parent)
        run(tools / "python", "-m", "pip", "install", "--no-index", wheel)
        self.assertIn("hlx-serve", run(tools / "hlx-serve", "--version").stdout)
        run(tools / "python", ROOT / "test/python/test_session.py", cwd=self.folder)

    def test_sizes(self):
        self.assertLess(self.archive.stat().st_size, 30e6)
        self.assertLess((self.prefix / "bin/hlx-run").stat().st_size, 6e6)
        self.assertLess((self.prefix / "lib/libhlx.so").stat().st_size, 1e6)

    def test_needs_only_libc_from_outside(self):
        for name in ["bin/hlxc", "bin/hlx-opt", "bin/hlx-run", "bin/hlx-serve", "lib/libhlx.so"]:
            for line in run("ldd", self.prefix / name).stdout.splitlines():
                library, _, path = line.strip().partition(" => ")
                if path and not LIBC.match(Path(library).name):
                    self.assertTrue(name in ("bin/hlxc", "bin/hlx-opt") and path.startswith(str(self.prefix)), line)
        self.assertTrue((self.prefix / "lib/libhlx-mpi.so").exists())

    def test_tools_and_c_example(self):
        bare = {"PATH": self.prefix / "bin", "HLX_VALIDATE": None}
        plan, weights = self.folder / "plan.hlx", self.folder / "weights.safetensors"
        run("hlxc", self.prefix / "share/hlx/models/hlx-paper.yaml", "--emit", "import", env=bare)
        run("hlxc", self.write("tiny.yaml", SPEC), "-o", plan, "--target", "portable", env=bare)

        self.write("CMakeLists.txt", CONSUMER)
        run("cmake", "-S", self.folder, "-B", self.folder / "build", "-GNinja", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        run("cmake", "--build", self.folder / "build")
        printed = run(self.folder / "build/train", plan, weights).stdout
        losses = [float(loss) for loss in re.findall(r"loss (\S+)", printed)]
        self.assertEqual(len(losses), 30)
        self.assertLess(losses[-1], losses[0] - 1)
        self.assertTrue(load_tensors(weights))
        run("hlx-run", plan, "--weights", weights, "--bench", "--seconds", "0", env=bare)

    def test_pkg_config_file_is_relocatable(self):
        text = (self.prefix / "lib/pkgconfig/hlx.pc").read_text()
        prefix = re.search(r"^prefix=(.*)", text, re.M)[1].replace("${pcfiledir}", str(self.prefix / "lib/pkgconfig"))
        self.assertTrue((Path(prefix) / "include/hlx.h").exists())
