"""Values at the ends of their ranges: computed indices, 64-bit integers, casts, and a batch norm's statistics."""

import numpy as np
from harness import ToolTest, load_tensors, run, save_tensors

TABLE = "float[4, 1] table = {10, 11, 12, 13}, int64 two = {2}, int64[1] zero = {0}, int64[1] one = {1}"


class RangeTest(ToolTest):
    def command(self, graph, *flags):
        model = self.write(
            "model.onnxtxt", f'<ir_version: 10, opset_import: ["": 18], producer_name: "pytorch"> {graph}'
        )
        return ["hlxc", model, "-o", self.folder / "plan.hlx", "--target", "portable", *(flags or ["--loss", "none"])]

    def forward(self, **inputs):
        given = save_tensors(self.folder / "in.safetensors", inputs)
        return ["hlx-run", self.folder / "plan.hlx", "--input", given, "--output", self.folder / "out.safetensors"]

    def result(self, **inputs):
        run(*self.forward(**inputs))
        return load_tensors(self.folder / "out.safetensors")["y"].ravel().tolist()

    def test_computed_indices_are_checked(self):
        for nodes, sound, rows, wrong in [
            ("i = Add(x, two)", [-6, 1], [10, 13], [0, 2]),
            ("i = Slice(x, zero, one)", [3, 99], [13], [4, 0]),
            ("z = Squeeze(zero) i = CumSum(x, z)", [1, 2], [11, 13], [2, 2]),
            ("f = Cast<to = 1>(x) g = Sqrt(f) i = Cast<to = 7>(g)", [5, 10], [12, 13], [5, 17]),
        ]:
            with self.subTest(nodes):
                run(*self.command(f"main (int64[2] x) => (y) <{TABLE}> {{ {nodes} [look] y = Gather(table, i) }}"))
                self.assertEqual(self.result(x=sound), rows)
                self.assert_refused(self.forward(x=wrong), "'look'", "out of range", "-4 to 3")

    def test_each_coordinate_is_checked(self):
        run(*self.command("main (int64[1, 2] x) => (y) <float[2, 2] t = {1, 2, 3, 4}> { y = GatherND(t, x) }"))
        self.assertEqual(self.result(x=[[1, -1]]), [4])
        self.assert_refused(self.forward(x=[[0, 2]]), "out of range")

    def test_a_branch_that_is_not_taken_may_be_out_of_range(self):
        branches = """then_branch = t () => (float[1] a) { i = Add(x, two) a = Gather(table, i) },
                      else_branch = e () => (float[1] b) { b = Gather(table, two) }"""
        run(*self.command(f"main (int64 x, bool c) => (y) <{TABLE}> {{ y = If(c) <{branches}> }}"))
        self.assertEqual(self.result(x=np.int64(9), c=np.bool_(False)), [12])
        self.assert_refused(self.forward(x=np.int64(9), c=np.bool_(True)), "out of range")

    def test_training_stops_at_a_computed_label_out_of_range(self):
        graph = """main (float[1, 3] x, int64[1] labels) => (y) <float[3] w = {1, 2, 3}, int64 one = {1}> {
            logits = Mul(x, w) classes = Sub(labels, one) y = SoftmaxCrossEntropyLoss(logits, classes) }"""
        run(*self.command(graph, "--loss", "auto"))
        for labels, status in [([1, 3], 0), ([1, 4], 1)]:
            data = save_tensors(self.folder / "data.safetensors", {"x": np.ones((2, 3), np.float32), "labels": labels})
            checkpoint = self.folder / f"run{status}.safetensors"
            flags = ["--data", data, "--steps", 2, "--checkpoint", checkpoint]
            done = run("hlx-run", self.folder / "plan.hlx", "--train", *flags, status=status)
            self.assertEqual(load_tensors(checkpoint)["$optimizer"][0], 2 - status)
            self.assertEqual("a label is out of range" in done.stderr, status == 1)

    def test_wide_integers_are_right_or_refused(self):
        for nodes, sound, right, wrong in [
            ("y = Mul(x, x)", [46340, -3], [46340**2, 9], [46341, 0]),
            ("y = ReduceSum(x)", [2**30, 2**29], [3 * 2**29], [2**30, 2**30]),
            ("p = Constant<value_float = 9.0>() y = Pow(x, p)", [10, -3], [10**9, -19683], [11, 0]),
            ("f = Cast<to = 1>(x) g = Mul(f, f) y = Cast<to = 7>(g)", [1024, 3], [2**20, 9], [65536, 0]),
            ("c = Greater(x, two) y = Where(c, x, huge)", [3, 4], [3, 4], [3, 1]),
        ]:
            with self.subTest(nodes):
                run(
                    *self.command(
                        f"main (int64[2] x) => (y) <int64 two = {{2}}, int64 huge = {{{2**40}}}> {{ {nodes} }}"
                    )
                )
                self.assertEqual(self.result(x=sound), right)
                self.assert_refused(self.forward(x=wrong), "32 bits")

    def test_wide_constants_are_right_or_refused_at_once(self):
        def graph(nodes):
            return f"main (int64[2] x) => (y) <int64 k = {{70000}}, int64 huge = {{{2**40}}}> {{ {nodes} }}"

        for nodes in ["s = Mul(k, k) y = Add(x, s)", "y = Mod(x, huge)", "p = Mul(x, k) y = Mod(p, k)"]:
            with self.subTest(nodes):
                self.assert_refused(self.command(graph(nodes)), "32 bits")
        run(*self.command(graph("m = Min(x, huge) f = Cast<to = 1>(m) g = Cast<to = 1>(huge) y = Mul(f, g)")))
        self.assertEqual(self.result(x=[1, -2]), [2.0**40, -(2.0**41)])

    def test_the_largest_floats_may_tie(self):
        x = np.float32([np.finfo(np.float32).min, np.inf, 3])
        run(*self.command("main (float[3] x, float[3] z) => (y) { y = Max(x, z) }"))
        self.assertEqual(self.result(x=x, z=x), x.tolist())

    def test_casts_round(self):
        x = np.float32([1 + 2**-11, 1 + 3 * 2**-11, 65519, 65520, 3e-8, -1e-3])
        run(*self.command("main (float[6] x) => (y) { h = Cast<to = 10>(x) y = Cast<to = 1>(h) }"))
        with np.errstate(over="ignore"):
            self.assertEqual(self.result(x=x), x.astype(np.float16).tolist())

    def test_a_batch_norm_in_training_mode_tracks_the_data(self):
        graph = """main (float[2, 1] x) => (y)
            <float[1] g = {1.5}, float[1] b = {0.5}, float[1] mean = {0}, float[1] var = {1}> {
            y, m, v = BatchNormalization<training_mode = 1, momentum = 0.5>(x, g, b, mean, var) }"""
        command, checkpoint = self.command(graph, "--loss", "mse"), self.folder / "run.safetensors"
        run(*command)
        x = np.float32([[6], [10]])
        data = save_tensors(self.folder / "data.safetensors", {"x": x, "labels": x})
        run("hlx-run", self.folder / "plan.hlx", "--train", "--data", data, "--steps", 2, "--checkpoint", checkpoint)
        trained = load_tensors(checkpoint)
        # Three quarters of the way to the mean of 8, and to the unbiased variance of 8.
        self.assertEqual([trained["mean"][0], trained["var"][0]], [6, 6.25])
        run("hlxc", command[1], "--weights", checkpoint, "--export", self.folder / "tuned.onnx")
        self.assertIn(trained["var"].tobytes(), (self.folder / "tuned.onnx").read_bytes())
