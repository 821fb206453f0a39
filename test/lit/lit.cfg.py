"""Every .mlir, .test, .yaml and .onnxtxt file below this folder is a test, except those in a folder named Inputs.

Run some with `tools/dev exec lit -v test/lit/simplify`. `%root` is the checkout and `%build` the build folder.
"""

import os
from pathlib import Path

import lit.formats

# lit runs this file with both names defined.
config, lit_config = globals()["config"], globals()["lit_config"]

here = Path(__file__).resolve().parent
root = here.parent.parent
build = Path(lit_config.params.get("build", root / "build"))

config.name = "hlx"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test", ".yaml", ".onnxtxt"]
config.excludes = ["Inputs"]
config.test_source_root = str(here)
config.test_exec_root = str(build / "test" / "lit")
config.substitutions += [("%root", str(root)), ("%build", str(build))]
config.environment["PATH"] = os.pathsep.join([str(build / "bin"), os.environ["PATH"]])
