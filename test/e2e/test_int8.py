"""hlxc --matmul int8. test/kernels/Int8Test.cpp holds its kernels to the interpreter."""

import json

import numpy as np
from harness import run
from training import SPEC, TrainingTest, compiled

WIDE_SPEC = SPEC.replace("width: 16", "width: 32")


def plan_with(matmul, target="portable"):
    return compiled("--no-generate", "--matmul", matmul, model=WIDE_SPEC, target=target)


class Int8Test(TrainingTest):
    def losses_with(self, name, plan):
        self.train(name, "--data text.txt --steps 6", plan)
        return self.metrics(name, "loss")

    def test_training_follows_that_in_floats(self):
        in_floats = self.losses_with("floats", plan_with("auto"))
        for target in "portable", "coopmat":
            in_integers = self.losses_with(target, plan_with("int8", target))
            self.assertNotEqual(in_integers, in_floats)
            # An operand is off by up to 0.4% of its row's largest value, and those errors mostly cancel.
            np.testing.assert_allclose(in_integers, in_floats, rtol=5e-3)

    def test_runs_repeat_bit_for_bit(self):
        self.assertEqual(self.losses_with("first", plan_with("int8")), self.losses_with("second", plan_with("int8")))

    def test_a_plan_says_how_it_multiplies(self):
        for matmul in "auto", "int8":
            info = json.loads(run("hlx-run", plan_with(matmul), "--info", "--json").stdout)
            self.assertEqual(info["targets"]["portable"]["matmul"], matmul)

    def test_a_model_with_nothing_to_round_gets_a_warning(self):
        command = ["hlxc", self.write("thin.yaml", SPEC), "--target", "portable", "--matmul", "int8", "--emit", "fused"]
        self.assertIn("--matmul int8 changes nothing", run(*command).stderr)

    def test_the_self_test_covers_the_integer_kernels(self):
        report = run("hlx-run", plan_with("int8"), "--self-test").stdout
        self.assertRegex(report, r"int8\w* +ok")
        self.assertNotIn("FAILED", report)
