"""Fills fuzz/corpus with the project's own files, for the fuzzer to start from: seed.py HEARKEN"""

import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def keep(target, name, content):
    (ROOT / "fuzz/corpus" / target).mkdir(parents=True, exist_ok=True)
    (ROOT / "fuzz/corpus" / target / name).write_bytes(content)


def catalogue(bank):
    return zlib.decompressobj(-15).decompress(bank[20:])


for target, extension in dict(script="gaf", patch="gpo", table="csv", markov="markov", sounds="sounds", level="txt").items():
    for folder in "benches", "patches", "scenes", "scripts", "tests":
        for path in (ROOT / folder).rglob(f"*.{extension}"):
            keep(target, path.name, path.read_bytes())
for path in (ROOT / "crates/decode/fixtures").iterdir():
    keep("audio", path.name, path.read_bytes())
for bits in "16", "24":
    command = ["render", "Bell", "--duration", "5ms", "--bits", bits, "-o", ROOT / f"fuzz/corpus/audio/{bits}.wav"]
    subprocess.run([sys.argv[1], *command], capture_output=True, check=True)
keep("level", "small.map", b"type octile\nheight 3\nwidth 4\nmap\n.@..\n.T.@\n....\n")
keep("table", "headed.csv", b'"a";"b"\r\n0,5;50%\r\n1;0\r\n')
keep("bank", "stored", catalogue((ROOT / "tests/fixtures/version-1.bank").read_bytes()))
for path in [*(ROOT / "tests/scripts").glob("*.gaf"), *(ROOT / "scripts").glob("*.gaf")]:
    with tempfile.TemporaryDirectory() as folder:
        bank = Path(folder) / "seed.bank"
        subprocess.run([sys.argv[1], "pack", path, "-o", bank], capture_output=True, check=True)
        keep("bank", path.stem, catalogue(bank.read_bytes()))
