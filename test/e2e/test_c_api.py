"""The C API and hlx-run share their trainer and their generator, so they must give the same numbers."""

import ctypes
import json

import numpy as np
from harness import BUILD, run, save_tensors
from training import TrainingTest, compiled

INPUT, I32 = 0, 6


class SessionOptions(ctypes.Structure):
    _fields_ = [
        ("struct_size", ctypes.c_size_t),
        ("device", ctypes.c_int32),
        ("target", ctypes.c_char_p),
        ("seed", ctypes.c_uint64),
        ("entries", ctypes.c_void_p),
        ("entry_count", ctypes.c_size_t),
        ("generates", ctypes.c_int64),
    ]


class CApiTest(TrainingTest):
    def setUp(self):
        super().setUp()
        self.library = ctypes.CDLL(next(BUILD.rglob("libhlx.so")))
        self.library.hlx_last_error.restype = ctypes.c_char_p

    def call(self, name, *arguments):
        self.assertEqual(getattr(self.library, name)(*arguments), 0, self.library.hlx_last_error())

    def open(self, generates):
        plan, session = ctypes.c_void_p(), ctypes.c_void_p()
        options = SessionOptions(ctypes.sizeof(SessionOptions), device=-1, generates=generates)
        self.call("hlx_plan_open", bytes(compiled()), ctypes.byref(plan))
        self.call("hlx_session_open", plan, ctypes.byref(options), ctypes.byref(session))
        self.library.hlx_plan_close(plan)
        self.addCleanup(self.library.hlx_session_close, session)
        return session

    def test_training(self):
        ids = np.arange(17, dtype=np.int32)
        batch = {"input_ids": ids[:-1].reshape(2, 8), "labels": ids[1:].reshape(2, 8)}
        save_tensors(self.folder / "batch.safetensors", batch)
        self.train("a", "--data batch.safetensors --no-shuffle --steps 3")

        session, loss = self.open(generates=False), ctypes.c_float()
        for name, value in batch.items():
            self.call("hlx_session_set", session, INPUT, name.encode(), I32, value.tobytes(), ctypes.c_size_t(16))
        for expected in self.metrics("a", "loss"):
            self.call("hlx_session_train_step", session, ctypes.c_float(1e-2), ctypes.byref(loss))
            self.assertEqual(loss.value, np.float32(expected))

    def test_generation(self):
        expected = json.loads(run("hlx-run", compiled(), "--generate", "ab", "--max-tokens", 6, "--json").stdout)
        session, count = self.open(generates=True), ctypes.c_size_t()
        prompt, tokens = (ctypes.c_int32 * 2)(*b"ab"), (ctypes.c_int32 * 6)()
        for _ in range(2):
            arguments = prompt, ctypes.c_size_t(2), None, tokens, ctypes.c_size_t(6), ctypes.byref(count)
            self.call("hlx_session_generate", session, *arguments)
            self.assertEqual(tokens[: count.value], expected["tokens"])
