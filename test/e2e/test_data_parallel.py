"""Ranks on one machine, talking through shared memory."""

import os

from harness import run
from training import TrainingTest, compiled, step_of

MPIRUN = [
    *["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"],
    *["--mca", "pml", "ob1", "--mca", "btl", "self,sm"],
]
TWO_RANKS = [*MPIRUN, "-n", "2"]
RECIPE = "--data records.jsonl --optimizer sgd --momentum 0.9 --lr 0.1 --dropout 0.2 --clip 1 --val-split 0.35"


class DataParallelTest(TrainingTest):
    def test_two_ranks_match_one_and_resume(self):
        done = self.train("two", f"{RECIPE} --accumulate 2 --steps 5", launcher=TWO_RANKS)
        self.assertEqual(done.stdout.count("finished at step 5"), 1)
        self.assertIn("the weights of all 2 ranks have the same bits", done.stdout)
        self.train("one", f"{RECIPE} --steps 5", compiled("--dim", "batch=8"))
        self.assert_same_to_rounding("two", "one")
        self.assertAlmostEqual(self.metrics("two", "val_loss")[-1], self.metrics("one", "val_loss")[-1], places=4)

        self.train("parts", f"{RECIPE} --accumulate 2 --steps 2", launcher=TWO_RANKS)
        self.train("alone", "--resume parts.safetensors --accumulate 4 --steps 5")
        self.train("parts", "--resume parts.safetensors --steps 5", launcher=TWO_RANKS)
        self.assert_same_bits("parts", "two")
        self.assertAlmostEqual(self.metrics("alone", "loss")[-1], self.metrics("two", "loss")[-1], places=4)

    def test_a_rank_that_fails_ends_the_job(self):
        self.train("a", f"{RECIPE} --steps 1")
        for second, cause in [("--data absent.txt", "rank 1: cannot open 'absent.txt'"), ("--lr 0.2", "same flags")]:
            ranks = [self.command("a", f"--resume a.safetensors --steps 9 {flags}") for flags in ["", second]]
            done = run(*MPIRUN, "-n", "1", *ranks[0], ":", "-n", "1", *ranks[1], cwd=self.folder, status=1)
            self.assertIn(cause, done.stderr)
            self.assertEqual(step_of(self.checkpoint("a")), 1)

    def test_a_launcher_without_the_plug_in_is_refused(self):
        launched = {"OMPI_COMM_WORLD_SIZE": 2, "HLX_MPI_PLUGIN": self.folder / "absent.so"}
        self.refused("a", "--data text.txt", "MPI plug-in", env=launched)
        self.assertEqual(sorted(os.listdir(self.folder)), ["records.jsonl", "text.txt"])
        self.train("a", "--data text.txt --steps 1 --no-mpi", env=launched)
