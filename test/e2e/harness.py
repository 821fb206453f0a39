"""What the end-to-end tests share: running the tools, scratch folders and safetensors files.

Run one file with `tools/dev exec python3 -m unittest discover -s test/e2e -p test_NAME.py`.
"""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HLX_BUILD_DIR", ROOT / "build"))
MODELS = ROOT / "models"

DTYPES = {
    "F64": np.float64,
    "F32": np.float32,
    "F16": np.float16,
    "I64": np.int64,
    "I32": np.int32,
    "I16": np.int16,
    "I8": np.int8,
    "U64": np.uint64,
    "U32": np.uint32,
    "U16": np.uint16,
    "U8": np.uint8,
    "BOOL": np.bool_,
}


def environment(**overrides):
    """Turns on the validation layer, of which any message fails the tool. An override of None unsets a variable."""
    variables = {
        **os.environ,
        "PATH": f"{BUILD / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "HLX_VALIDATE": "1",
        "HLX_CACHE_DIR": str(BUILD / "test" / "cache"),
        **overrides,
    }
    return {name: str(value) for name, value in variables.items() if value is not None}


def run(*command, status=0, env=None, timeout=600, **options):
    """Runs a tool, checks its exit status, and returns the CompletedProcess. `env` holds overrides."""
    words = [str(word) for word in command]
    options = {"capture_output": True, "text": True, "errors": "replace", **options}
    done = subprocess.run(words, env=environment(**env or {}), timeout=timeout, **options)
    if done.returncode != status or "Vulkan validation" in str(done.stderr):
        raise AssertionError(f"{' '.join(words)}\nexited with {done.returncode}, expected {status}:\n{done.stderr}")
    return done


def read_header(path):
    raw = Path(path).read_bytes()
    start = 8 + int.from_bytes(raw[:8], "little")
    return json.loads(raw[8:start]), raw[start:]


def load_metadata(path):
    return read_header(path)[0].get("__metadata__", {})


def load_tensors(path):
    """Reads a safetensors file into numpy arrays. BF16 and FP8 become float32."""
    header, data = read_header(path)
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        raw = data[slice(*entry["data_offsets"])]
        if entry["dtype"] == "BF16":
            values = (np.frombuffer(raw, np.uint16).astype(np.uint32) << 16).view(np.float32)
        elif entry["dtype"] == "F8_E4M3":
            # It has the bits of an f16 that is 256 times smaller, without its top exponent bit.
            codes = np.frombuffer(raw, np.uint8).astype(np.uint16)
            values = 256 * ((codes & 0x80) << 8 | (codes & 0x7F) << 7).view(np.float16).astype(np.float32)
        else:
            values = np.frombuffer(raw, DTYPES[entry["dtype"]]).copy()
        tensors[name] = values.reshape(entry["shape"])
    return tensors


def save_tensors(path, tensors, metadata=None):
    names = {np.dtype(dtype): name for name, dtype in DTYPES.items()}
    header = {"__metadata__": metadata} if metadata else {}
    data = bytearray()
    for name, tensor in tensors.items():
        array = np.asarray(tensor)
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": names[array.dtype], "shape": list(array.shape), "data_offsets": offsets}
        data += array.tobytes()
    text = json.dumps(header).encode()
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + data)
    return path


class ToolTest(unittest.TestCase):
    """Gives each test an empty folder, `self.folder`."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, contents):
        path = self.folder / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def assert_refused(self, command, *causes, **options):
        """The command exits with status 1, and its message has each of the causes."""
        message = run(*command, status=1, **options).stderr
        for cause in causes:
            self.assertIn(str(cause), message)
