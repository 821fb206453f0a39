"""Image models on folders of class folders."""

import json
import shutil
import struct
import zlib

import numpy as np
from harness import ROOT, run
from training import TrainingTest, compiled

HEADER = '<ir_version: 9, opset_import: ["": 17]>'
# Its output is what the model was given.
ECHO = f"{HEADER} echo (float[2,3,2,2] x) => (float[2,12] y) {{ y = Flatten(x) }}"
CLASSIFIER = f"""{HEADER} linear (float[2,3,2,2] x) => (float[2,2] y) <float[12,2] w = {{{", ".join(["0.01"] * 24)}}}>
{{ flat = Flatten(x)  y = MatMul(flat, w) }}"""


def png(pixels):
    """Of [height, width, channels] bytes."""
    pixels = np.array(pixels, np.uint8)
    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8, {1: 0, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    chunks = [b"IHDR" + header, b"IDAT" + rows, b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


class ImageTest(TrainingTest):
    def add(self, name, contents):
        (self.folder / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        self.write(f"images/{name}", contents)

    def predict(self, plan, *flags):
        lines = run("hlx-run", plan, "--predict", "--data", self.folder / "images", *flags).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def test_pixels_are_cropped_scaled_and_normalised(self):
        colours = np.arange(12).reshape(2, 2, 3) * 20
        self.add("a.png", png(colours))
        self.add("b wide.PNG", png(np.pad(colours, [(0, 0), (1, 1), (0, 0)])))
        self.add("c.png", png(np.pad(colours, [(0, 0), (0, 0), (0, 1)], constant_values=255)))
        self.add("d.png", png([[[0], [0], [210], [210]]] * 4))
        shutil.copy(ROOT / "test/e2e/files/orange.jpg", self.folder / "images/e.jpg")
        self.add(".DS_Store", b"")
        plan = compiled("--loss", "none", model=ECHO, suffix=".onnxtxt")
        answers = self.predict(plan, "--image-mean", "0,0.5,1", "--image-std", 0.25)
        self.assertEqual(answers[1]["file"], str(self.folder / "images/b wide.PNG"))
        given = np.array([answer["output"] for answer in answers]).reshape(5, 3, 2, 2).transpose(0, 2, 3, 1)
        pixels = (given * 0.25 + [0, 0.5, 1]) * 255
        np.testing.assert_allclose(pixels[:3], [colours] * 3, atol=1e-3)
        # The left pixel takes 3/7, 3/7 and 1/7 of the first three.
        np.testing.assert_allclose(pixels[3, 0, :, 0], [30, 180], atol=1e-3)
        np.testing.assert_allclose(pixels[4], np.broadcast_to([250, 120, 10], (2, 2, 3)), atol=2)

    def test_classes_are_learnt_from_folders(self):
        for index in range(4):
            self.add(f"red/{index}.png", png([[[200 + index, 0, 0]]]))
            self.add(f"blue/more/{index}.png", png([[[0, 0, 200 + index]]]))
        plan = compiled("--labels", "red,blue", model=CLASSIFIER, suffix=".onnxtxt")
        checkpoint, metrics = self.folder / "run.safetensors", self.folder / "metrics.jsonl"
        command = ["hlx-run", plan, "--train", "--data", self.folder / "images", "--checkpoint", checkpoint]
        run(*command, "--steps", 10, "--lr", 0.05, "--val-split", 0.25, "--metrics", metrics)
        self.assertEqual(json.loads(metrics.read_text().splitlines()[-1])["val_accuracy"], 1)
        labels = [answer["label"] for answer in self.predict(plan, "--weights", checkpoint)]
        self.assertEqual(labels, ["blue"] * 4 + ["red"] * 4)

        self.add("red/cut.png", png([[[1, 2, 3]]])[:40])
        self.assert_refused(command, "cut.png", "PNG")
        self.add("green/0.png", png([[[0, 200, 0]]]))
        self.assert_refused(command, "'green'", "--labels")
