"""Runs conversations through a folder of real chat templates, such as `chat_templates` of the `trl` package.

    tools/dev exec PYTHON test/peers/chat_templates.py FOLDER [--show]

The text must be that of `transformers`. Of the words in the conversations, those that start with "yes" must be trained,
and those that start with "no" must not. One tokenizer serves all templates: bytes, and whatever looks like a special
token.
"""

import json
import re
import tempfile
from pathlib import Path

from peer_tools import Hlx, Verdicts, argument_parser
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers.utils.chat_template_utils import _compile_jinja_template

SPECIAL = re.compile(r"<[|｜][^<>\s'\"]*>|<\w+\|>|<(?:start|end)_of_\w+>|\[/?[A-Z_]{4,}\]")
NAMED = {"bos_token": "<s>", "eos_token": "</s>"}
SPEC = "layers: 1\nwidth: 8\nattention: {heads: 1}\nmlp: {width: 8}\ntokenizer: tokenizer.json\nvocabulary: 2000\n"
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string", "description": "A"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "look", "description": "no0", "parameters": PARAMETERS}}]
CALL = {"id": "call00000", "type": "function", "function": {"name": "look", "arguments": {"city": "yes7"}}}
RESULT = {"role": "tool", "name": "look", "tool_call_id": "call00000", "content": "no8"}


def say(role, content, **more):
    return {"role": role, "content": content, **more}


ASKED, ANSWERED = say("user", "no1 é"), say("assistant", " yes2\n")
RECORDS = [
    {"messages": [say("system", "no3"), ASKED, ANSWERED, say("user", "no4"), say("assistant", "yes5")]},
    {"messages": [ASKED, say("assistant", ""), say("user", "no4"), say("assistant", "yes5", reasoning_content="yes6")]},
    {
        "messages": [
            ASKED,
            say("assistant", "<think>yes6</think>yes2"),
            ASKED,
            say("assistant", "<think>yes6</think>yes5"),
        ]
    },
    {"messages": [say(turn["role"], [{"type": "text", "text": turn["content"]}]) for turn in (ASKED, ANSWERED)]},
    {"messages": [ASKED, say("assistant", "", tool_calls=[CALL]), RESULT, ANSWERED], "tools": TOOLS},
]


def write_tokenizer(folder, sources):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({character: index for index, character in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer.add_special_tokens(
        [*NAMED.values(), *sorted({token for text in sources for token in SPECIAL.findall(text)})]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(NAMED))
    return tokenizer


def in_python(source, record):
    try:
        variables = {"tools": None, "documents": None, "add_generation_prompt": False, **NAMED, **record}
        return _compile_jinja_template(source).render(**variables)
    except Exception:
        return None


def check(hlx, tokenizer, path):
    """Returns the faults, and the text with its trained parts in brackets."""
    pairs = [(record, text) for record in RECORDS if (text := in_python(path.read_text("utf-8"), record))]
    data = hlx.folder / "data.jsonl"
    data.write_text("".join(json.dumps(record) + "\n" for record, _ in pairs))
    try:
        flags = ["--show-data", "--data", data, "--chat-template", path]
        shown, lines = hlx.run(*flags), hlx.run(*flags, "--json").splitlines()
    except SystemExit as refusal:
        return [str(refusal)], ""
    same = [json.loads(line)["tokens"] for line in lines] == [tokenizer.encode(text).ids for _, text in pairs]
    trained, others = " ".join(re.findall("⟦(.*?)⟧", shown, re.S)), re.sub("⟦.*?⟧", " ", shown, flags=re.S)
    return ([] if same else ["other text"]) + re.findall(r"no\d", trained) + re.findall(r"yes\d", others), shown


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--show", action="store_true", help="print each conversation, with what is trained")
    arguments, verdicts = parser.parse_args(), Verdicts()
    paths = sorted(arguments.folder.glob("*.jinja"))
    with tempfile.TemporaryDirectory() as folder:
        hlx = Hlx(arguments, folder)
        tokenizer = write_tokenizer(hlx.folder, [path.read_text("utf-8") for path in paths])
        (hlx.folder / "model.yaml").write_text(SPEC)
        hlx.compile(hlx.folder / "model.yaml", "--loss", "none", "--no-generate")
        for path in paths:
            faults, shown = check(hlx, tokenizer, path)
            verdicts.record(path.stem, not faults, ", ".join(faults) or f"{shown.count('--- record')} conversations")
            print(shown if arguments.show else "", end="")
    verdicts.exit()


if __name__ == "__main__":
    main()
