"""The target packed_f16. test/kernels holds its kernels to the interpreter."""

import json

import numpy as np
from harness import run
from training import TrainingTest, compiled


class PackedF16Test(TrainingTest):
    def test_training_follows_that_in_f32(self):
        for target in "portable", "packed_f16":
            self.train(target, "--data text.txt --steps 6", compiled("--no-generate", target=target))
        in_f32, in_f16 = self.metrics("portable", "loss"), self.metrics("packed_f16", "loss")
        self.assertNotEqual(in_f16, in_f32)
        np.testing.assert_allclose(in_f16, in_f32, rtol=2e-3)

    def test_it_passes_the_self_test(self):
        report = run("hlx-run", compiled("--no-generate", target="packed_f16"), "--self-test").stdout
        self.assertIn("packed_f16", report)
        self.assertNotIn("FAILED", report)

    def test_it_is_built_only_by_name(self):
        info = json.loads(run("hlx-run", compiled("--no-generate", target="all"), "--info", "--json").stdout)
        self.assertNotIn("packed_f16", info["targets"])
