"""The README's commands, and the links between the pages of the manual."""

import re
import shlex
import shutil

from harness import MODELS, ROOT, ToolTest, run

README = (ROOT / "README.md").read_text()
# Appended to a command that has the key, so that a CPU finishes it in seconds.
SHORTER = {
    "hlxc": ["--dim", "batch=1", "--dim", "sequence=16", "--target", "portable"],
    "--train": ["--steps", 2, "--val-batches", 1],
    "--generate": ["--max-tokens", 4],
}


def commands(*tools):
    lines = "".join(re.findall(r"```sh\n(.*?)```", README, re.S)).splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))[0] in tools]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class ReadmeTest(ToolTest):
    def test_compile_train_and_generate(self):
        shutil.copytree(MODELS, self.folder / "models")
        self.write("tinyshakespeare.txt", "To be, or not to be, that is the question.\n" * 50)
        for words in commands("hlxc", "hlx-run"):
            flags = [flag for word in words for flag in SHORTER.get(word, [])]
            printed = run(*words, *flags, cwd=self.folder).stdout
        self.assertTrue(printed.startswith("ROMEO:"), printed)

    def test_demo(self):
        # `test` is what runs this, and test_package.py covers `package`.
        self.assertEqual([words[1] for words in commands("tools/dev")], ["demo", "test", "package"])
        log = run(ROOT / "tools/dev", "demo", "--epochs", 3, "--no-checkpoint", cwd=self.folder).stderr
        losses = [float(loss) for loss in re.findall(r"(?i)epoch.*?loss (\d+\.\d+)", log)]
        self.assertEqual(len(losses), 3, log)
        self.assertLess(losses[-1], losses[0])

    def test_architecture_shows_real_dumps(self):
        listings = re.findall(
            r"```(import|fused|glsl|spirv)\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S
        )
        self.assertEqual(len(listings), 4)
        for stage, listing in listings:
            dump = run("hlxc", MODELS / "dense-layer.onnxtxt", "--target", "coopmat", "--emit", stage).stdout
            rest = " ".join(dump.split())
            for excerpt in " ".join(listing.split()).split("..."):
                self.assertTrue(excerpt.strip() in rest, f"--emit {stage} lacks {excerpt}")
                rest = rest[rest.index(excerpt.strip()) :]

    def test_links_lead_somewhere(self):
        pages = sorted((ROOT / "docs").glob("*.md"))
        for page in [ROOT / "README.md", *pages]:
            for path, anchor in re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page.name}: {path}")
                if anchor:
                    self.assertIn(anchor, anchors(target), page.name)
        for page in pages:
            self.assertIn(f"(docs/{page.name})", README)
