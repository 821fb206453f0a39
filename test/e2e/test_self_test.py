"""hlx-run --self-test and --kernel-statistics. test/kernels/SelfTestTest.cpp bends its kernels."""

import os

from harness import ToolTest, run

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
tiny (float[2] x) => (float[2] y) { y = Relu(x) }
"""


class SelfTestTest(ToolTest):
    def setUp(self):
        super().setUp()
        self.plan = self.folder / "tiny.hlx"
        (self.folder / "tiny.onnxtxt").write_text(MODEL)
        run("hlxc", self.folder / "tiny.onnxtxt", "-o", self.plan)

    def test_the_report_names_the_device_and_each_check(self):
        report = run("hlx-run", self.plan, "--self-test", "--target", "portable", env={"GALLIVM_PERF": "nopt"}).stdout
        self.assertRegex(report, r"driver +\S")
        self.assertRegex(report, r"target +portable")
        self.assertRegex(report, r"attention_key_grad +ok")
        self.assertNotIn("FAILED", report)

    def test_kernel_statistics_need_a_driver_that_reports_them(self):
        lavapipe_alone = {"VK_DRIVER_FILES": os.environ["VK_ADD_DRIVER_FILES"]}
        message = run("hlx-run", self.plan, "--kernel-statistics", env=lavapipe_alone, status=1).stderr
        self.assertIn("lacks VK_KHR_pipeline_executable_properties", message)

    def test_a_plan_without_answers_is_refused(self):
        message = run("hlx-run", self.plan, "--self-test", env={"HLX_SELF_TEST": self.plan}, status=1).stderr
        self.assertIn("is no self-test", message)
