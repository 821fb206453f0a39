"""Checks that Parquet files as pyarrow writes them, in each of its ways, give the tokens of the same JSON Lines.

tools/dev exec PYTHON test/peers/parquet_files.py [--update]
"""

import json
import tempfile

import pyarrow as pa
import pyarrow.parquet as pq
from peer_tools import ROOT, Hlx, Verdicts, argument_parser

FILES = ROOT / "test/e2e/files"
WRITERS = [{"compression": name} for name in ("none", "snappy", "gzip", "zstd", "lz4", "brotli")] + [
    {"use_dictionary": False, "data_page_version": "2.0"},
    {"version": "1.0", "row_group_size": 7},
    {"store_schema": False},
]
TEXT_TYPES = [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.dictionary(pa.int32(), pa.string())]


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--update", action="store_true", help="write the file of the end-to-end test")
    arguments, verdicts = parser.parse_args(), Verdicts()
    if arguments.update:
        chats = [json.loads(line) for line in (FILES / "chats.jsonl").read_text("utf-8").splitlines()]
        return pq.write_table(pa.Table.from_pylist(chats), FILES / "chats.parquet", row_group_size=2)

    texts = [f'Zeile {number % 90}: "Größe"\n\t😀' * (1 + number % 5) for number in range(300)]
    with tempfile.TemporaryDirectory() as folder:
        hlx = Hlx(arguments, folder)
        hlx.compile(ROOT / "models/hlx-paper.yaml", "--no-generate")
        lines, table = hlx.folder / "data.jsonl", hlx.folder / "data.parquet"
        lines.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        expected = hlx.run("--show-data", "--json", "--data", lines)
        extras = {"picture": [b"\xff\xd8"] * len(texts), "day": pa.array(range(len(texts)), pa.date32())}
        for kind in TEXT_TYPES:
            for options in WRITERS if kind == pa.string() else [{}]:
                pq.write_table(pa.table({"text": pa.array(texts).cast(kind), **extras}), table, **options)
                verdicts.record(str(kind), hlx.run("--show-data", "--json", "--data", table) == expected, options)
    verdicts.exit()


if __name__ == "__main__":
    main()
