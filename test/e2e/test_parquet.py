"""Parquet gives the tokens of the same records in JSON Lines. test/peers/parquet_files.py writes the file."""

from harness import ROOT, run
from training import TrainingTest, compiled

FILES = ROOT / "test/e2e/files"
# It shows every key of a message, so a null that Parquet has added would show too.
TEMPLATE = "{% for message in messages %}{{ message | dictsort }}{{ message.content }}{% endfor %}"


class ParquetTest(TrainingTest):
    def show(self, data):
        return [
            "hlx-run",
            compiled(),
            "--show-data",
            "--chat-template",
            self.write("t.jinja", TEMPLATE),
            "--data",
            data,
        ]

    def test_rows_are_records(self):
        expected = run(*self.show(FILES / "chats.jsonl")).stdout
        self.assertIn("tool_calls", expected)
        self.assertEqual(run(*self.show(FILES / "chats.parquet")).stdout, expected)
        nameless = self.write("download", (FILES / "chats.parquet").read_bytes())
        self.assertEqual(run(*self.show(nameless)).stdout, expected)

    def test_refusals(self):
        cut = self.write("cut.parquet", (FILES / "chats.parquet").read_bytes()[:-20])
        self.assert_refused(self.show(cut), "cut.parquet", "Parquet")
        self.assert_refused([*self.show(FILES / "chats.parquet"), "--text-column", "id"], "chats.parquet:1", "'id'")
