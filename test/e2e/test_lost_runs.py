"""A run that can save does save, whatever happens around it."""

import os
import signal
import subprocess
from xml.etree import ElementTree

from harness import environment, load_metadata, run
from training import TEXT, TrainingTest, compiled, step_of

ENDLESS = "--data text.txt --steps 1000000 --log-every 1"


class LostRunTest(TrainingTest):
    def assert_nothing_lost(self, name, process, status, *causes):
        self.assertEqual(process.wait(600), status, self.log(name))
        self.assertEqual(step_of(self.checkpoint(name)), self.last_logged_step(name))
        for cause in causes:
            self.assertIn(cause, self.log(name))

    def test_signals_of_terminals_and_schedulers(self):
        for number in [signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU, signal.SIGALRM]:
            process = self.start(number.name, ENDLESS, until_step=2)
            process.send_signal(number)
            self.assert_nothing_lost(number.name, process, 0, "stopped at step")

    def test_a_side_file_that_fails(self):
        for name, flags in [
            ("curve", "--loss-curve curve/curve.svg --checkpoint-every 3"),
            ("best", "--best-checkpoint best/best.safetensors --val-data text.txt --val-every 2 --val-batches 1"),
        ]:
            (self.folder / name).mkdir()
            process = self.start(name, f"{ENDLESS} --lr 1e-5 {flags}", until_step=1)
            (self.folder / name).rename(self.folder / f"{name}.moved")
            self.assert_nothing_lost(name, process, 1, "cannot write", f"is saved in '{name}.safetensors'")

    def test_metrics_whose_reader_ends(self):
        os.mkfifo(self.folder / "a.metrics")
        reader = os.open(self.folder / "a.metrics", os.O_RDONLY | os.O_NONBLOCK)
        process = self.start("a", ENDLESS, until_step=1)
        os.close(reader)
        self.assert_nothing_lost("a", process, 1, "cannot write 'a.metrics'")

    def test_a_checkpoint_that_cannot_be_written_goes_beside_the_plan(self):
        plan = self.write("plan.hlx", compiled().read_bytes())
        process = self.start("a", ENDLESS, plan=plan, until_step=1)
        self.checkpoint("a").mkdir()
        process.terminate()
        self.assertEqual(process.wait(600), 1)
        self.assertIn("plan.run1.safetensors", self.log("a"))
        self.assertEqual(step_of(self.checkpoint("plan.run1")), self.last_logged_step("a"))

    def test_data_that_is_rewritten(self):
        for name, contents in [("emptied", ""), ("changed", TEXT[::-1] * 2)]:
            self.write("text.txt", TEXT)
            process = self.start(name, ENDLESS, until_step=2)
            self.write("text.txt", contents)
            self.assert_nothing_lost(name, process, 1, "'text.txt' was rewritten")

    def test_a_plan_that_is_rewritten(self):
        plan = self.write("plan.hlx", compiled().read_bytes())
        process = self.start("a", ENDLESS, plan=plan, until_step=2)
        self.write("plan.hlx", "")
        self.wait_for_step("a", process, self.last_logged_step("a") + 10)
        process.terminate()
        self.assert_nothing_lost("a", process, 0)

    def test_a_validation_that_a_signal_cuts_short_is_done_on_resuming(self):
        process = self.start("a", f"{ENDLESS} --val-data text.txt --val-every 1", until_step=2)
        process.terminate()
        self.assertEqual(process.wait(600), 0)
        last = step_of(self.checkpoint("a")) + 1
        self.train("a", f"--resume a.safetensors --steps {last}")
        self.train("whole", f"--data text.txt --val-data text.txt --val-every 1 --steps {last}")
        self.assertEqual(self.metrics("a", "val_loss"), self.metrics("whole", "val_loss"))

    def test_closed_streams_stay_out_of_files(self):
        self.train("a", "--data text.txt --steps 3", preexec_fn=lambda: os.closerange(0, 3))
        self.assertEqual(self.metrics("a", "step"), [1, 2, 3])
        self.assertEqual(step_of(self.checkpoint("a")), 3)

    def test_two_runs_keep_apart_default_checkpoints(self):
        plan = self.write("plan.hlx", compiled().read_bytes())
        command = ["hlx-run", plan, "--train", "--data", "text.txt", "--steps"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        runs = [subprocess.Popen([*command, steps], cwd=self.folder, env=environment(), **quiet) for steps in "34"]
        self.assertEqual([process.wait(600) for process in runs], [0, 0])
        self.assertEqual(sorted(map(step_of, self.folder.glob("plan.run*.safetensors"))), [3, 4])

    def test_the_best_loss_is_kept_only_for_the_same_validation_data(self):
        flags = "--val-data val.txt --val-every 1 --best-checkpoint best.safetensors"
        self.write("val.txt", TEXT[:90])
        self.train("a", f"--data text.txt --steps 4 {flags}")
        best = load_metadata(self.checkpoint("a"))["hlx.best_val_loss"]
        self.train("same", f"--resume a.safetensors --steps 5 --lr 0 {flags}")
        self.assertEqual(load_metadata(self.checkpoint("same"))["hlx.best_val_loss"], best)
        self.write("val.txt", "QZXJ#@!~+" * 10)
        done = self.train("other", f"--resume a.safetensors --steps 5 {flags}")
        self.assertIn("the validation data has changed", done.stderr)
        self.assertEqual(step_of(self.checkpoint("best")), 5)

    def test_an_epsilon_of_zero_leaves_unused_weights_alone(self):
        self.train("start", "--data text.txt --steps 0")
        self.train("a", "--data text.txt --steps 2 --epsilon 0")
        self.assertEqual(*(self.tensors(name)["tokens.weight"][0].tolist() for name in ("start", "a")))

    def test_any_title_gives_a_well_formed_curve(self):
        plan = self.write(os.fsdecode(b"<a&b>\x01\xff\xef\xbf\xbf]]>.hlx"), compiled().read_bytes())
        run(*self.command("a", "--data text.txt --steps 1 --loss-curve curve.svg", plan), cwd=self.folder)
        self.assertIn("<a&b>", "".join(ElementTree.parse(self.folder / "curve.svg").getroot().itertext()))
