"""Reads and writes GGUF files apart from HLX's own code, with just the types that the tests need."""

import io
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

# The number, block length and block bytes of each type.
TYPES = {"F32": (0, 1, 4), "F16": (1, 1, 2), "BF16": (30, 1, 2), "Q4_0": (2, 32, 18), "Q8_0": (8, 32, 34)}
TYPES |= {"Q4_K": (12, 256, 144), "Q5_K": (13, 256, 176), "Q6_K": (14, 256, 210), "IQ2_XXS": (16, 256, 66)}
FORMATS = {4: "I", 5: "i", 6: "f", 7: "?"}
TEXT, LIST = 8, 9


@dataclass
class Tensor:
    type: str
    shape: tuple
    data: bytes

    @staticmethod
    def of(array):
        return Tensor("F32", np.shape(array), np.asarray(array, np.float32).tobytes())

    def values(self):
        return np.frombuffer(self.data, {"F32": np.float32, "F16": np.float16}[self.type]).reshape(self.shape)


def read_gguf(path):
    """Returns the keys and the tensors."""
    raw = Path(path).read_bytes()
    stream = io.BytesIO(raw)

    def number(layout):
        return struct.unpack("<" + layout, stream.read(struct.calcsize("<" + layout)))[0]

    def value(kind):
        if kind == LIST:
            inner = number("I")
            return [value(inner) for _ in range(number("Q"))]
        return stream.read(number("Q")).decode() if kind == TEXT else number(FORMATS[kind])

    assert stream.read(8) == b"GGUF\3\0\0\0"
    tensor_count, key_count = number("Q"), number("Q")
    keys = {value(TEXT): value(number("I")) for _ in range(key_count)}
    table = [
        (value(TEXT), [number("Q") for _ in range(number("I"))], number("I"), number("Q")) for _ in range(tensor_count)
    ]
    data, tensors = raw[stream.tell() + -stream.tell() % 32 :], {}
    for name, sizes, type_number, offset in table:
        [(kind, (_, length, size))] = [row for row in TYPES.items() if row[1][0] == type_number]
        tensors[name] = Tensor(kind, tuple(sizes[::-1]), data[offset : offset + int(np.prod(sizes)) // length * size])
    return keys, tensors


def kind_of(value):
    return {bool: 7, int: 5, float: 6, str: TEXT, list: LIST}[type(value)]


def packed(value):
    if isinstance(value, list):
        return struct.pack("<IQ", kind_of(value[0]), len(value)) + b"".join(map(packed, value))
    if isinstance(value, str):
        return struct.pack("<Q", len(value.encode())) + value.encode()
    return struct.pack("<" + FORMATS[kind_of(value)], value)


def write_gguf(path, keys, tensors):
    """A key or a tensor whose value is None is left out."""
    keys, tensors = ({name: item for name, item in items.items() if item is not None} for items in (keys, tensors))
    header, data = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys)), b""
    for key, value in keys.items():
        header += packed(key) + struct.pack("<I", kind_of(value)) + packed(value)
    for name, tensor in tensors.items():
        rank = len(tensor.shape)
        header += packed(name) + struct.pack(
            f"<I{rank}QIQ", rank, *tensor.shape[::-1], TYPES[tensor.type][0], len(data)
        )
        data += tensor.data + bytes(-len(tensor.data) % 32)
    Path(path).write_bytes(header + bytes(-len(header) % 32) + data)
    return path
