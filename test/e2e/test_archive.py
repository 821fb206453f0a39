"""Plans and checkpoints of every released format must keep running and resuming. The archived files never change.

The folders for a new format are made with its own tools, and plans are then packed with `xz`. In `format-N`:

    hlxc model.yaml -o plan.hlx --target portable --no-generate
    hlx-run plan.hlx --train --data text.txt --steps 3 --checkpoint checkpoint.safetensors
    hlx-run plan.hlx --train --data text.txt --steps 6 --no-checkpoint --metrics metrics.jsonl

`format-N-lora` has the same files for a plan with the flags LORA, and `format-N-fp8` has a plan of that folder's model
with the flags FP8. Both have `generated.json`, the output of hlx-run with the flags GENERATE and any checkpoint.
"""

import json
import lzma

import numpy as np
from harness import ROOT, ToolTest, run

ARCHIVE = ROOT / "test/e2e/archive"
ON_BASE = "--weights base.safetensors --dim context=32"
LORA = f"{ON_BASE} --lora 2 --lora-alpha 4"
FP8 = f"{ON_BASE} --loss none --weight-type fp8 --kv-cache fp8"
GENERATE = ["--generate", "A plan that ran", "--temperature", 0, "--max-tokens", 12, "--json"]


def losses(path):
    return [json.loads(line)["loss"] for line in path.read_text().splitlines()]


class ArchiveTest(ToolTest):
    def archives(self, suffix=""):
        folders = sorted(ARCHIVE.glob(f"format-[0-9]{suffix}"))
        self.assertTrue(folders)
        return folders

    def archived_plan(self, archive):
        packed = archive / "plan.hlx.xz"
        return self.write("old.hlx", lzma.decompress(packed.read_bytes())) if packed.exists() else archive / "plan.hlx"

    def fresh_plan(self, archive, flags):
        run("hlxc", "model.yaml", "-o", self.folder / "fresh.hlx", "--target", "portable", *flags.split(), cwd=archive)
        return self.folder / "fresh.hlx"

    def assert_trains(self, archive, plan, first_step, *flags):
        metrics = self.folder / "metrics.jsonl"
        metrics.unlink(missing_ok=True)
        common = ["--data", archive / "text.txt", "--steps", 6, "--no-checkpoint", "--metrics", metrics]
        run("hlx-run", plan, "--train", *common, *flags)
        np.testing.assert_allclose(losses(metrics), losses(archive / "metrics.jsonl")[first_step:], rtol=1e-4)

    def assert_generates(self, archive, plan, *flags):
        generated = json.loads(run("hlx-run", plan, *GENERATE, *flags).stdout)
        self.assertEqual(generated["tokens"], json.loads((archive / "generated.json").read_text())["tokens"])

    def test_plans_train_as_they_did(self):
        for archive in self.archives() + self.archives("-lora"):
            self.assert_trains(archive, self.archived_plan(archive), 0)

    def test_checkpoints_resume_on_old_and_new_plans(self):
        for archive in self.archives():
            for plan in (self.archived_plan(archive), self.fresh_plan(archive, "--no-generate")):
                self.assert_trains(archive, plan, 3, "--resume", archive / "checkpoint.safetensors")

    def test_adapters_resume_and_generate_on_old_and_new_plans(self):
        for archive in self.archives("-lora"):
            for plan in (self.archived_plan(archive), self.fresh_plan(archive, LORA)):
                self.assert_trains(archive, plan, 3, "--resume", archive / "checkpoint.safetensors")
                self.assert_generates(archive, plan, "--weights", archive / "checkpoint.safetensors")

    def test_fp8_plans_generate_from_their_own_weights_and_from_a_file(self):
        for archive in self.archives("-fp8"):
            source = archive.with_name(archive.name.replace("fp8", "lora"))
            for plan in (self.archived_plan(archive), self.fresh_plan(source, FP8)):
                self.assert_generates(archive, plan)
                self.assert_generates(archive, plan, "--weights", source / "base.safetensors")
