"""Plans and checkpoints of every released format must keep running and resuming. The archived files never change.

A folder for a new format is made, in that folder, with:

    hlxc model.yaml -o plan.hlx --target portable --no-generate
    hlx-run plan.hlx --train --data text.txt --steps 3 --checkpoint checkpoint.safetensors
    hlx-run plan.hlx --train --data text.txt --steps 6 --no-checkpoint --metrics metrics.jsonl
"""

import json

import numpy as np
from harness import ROOT, ToolTest, run

FORMATS = sorted((ROOT / "test/e2e/archive").iterdir())


def losses(path):
    return [json.loads(line)["loss"] for line in path.read_text().splitlines()]


class ArchiveTest(ToolTest):
    def train(self, archive, plan, *flags):
        metrics = self.folder / "metrics.jsonl"
        metrics.unlink(missing_ok=True)
        common = ["--data", archive / "text.txt", "--steps", 6, "--no-checkpoint", "--metrics", metrics]
        run("hlx-run", plan, "--train", *common, *flags)
        return losses(metrics)

    def test_plans_train_as_they_did(self):
        self.assertTrue(FORMATS)
        for archive in FORMATS:
            trained = self.train(archive, archive / "plan.hlx")
            np.testing.assert_allclose(trained, losses(archive / "metrics.jsonl"), rtol=1e-4)

    def test_checkpoints_resume_on_old_and_new_plans(self):
        for archive in FORMATS:
            fresh = self.folder / "fresh.hlx"
            run("hlxc", archive / "model.yaml", "-o", fresh, "--target", "portable", "--no-generate")
            for plan in (archive / "plan.hlx", fresh):
                resumed = self.train(archive, plan, "--resume", archive / "checkpoint.safetensors")
                np.testing.assert_allclose(resumed, losses(archive / "metrics.jsonl")[3:], rtol=1e-4)
