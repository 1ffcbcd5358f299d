"""Writes one JSON Lines file of cases for each group file. Usage: main.py [--seed N] [--out DIR] GROUP.py ..."""

import argparse
import json
import runpy
import sys
import zlib
from pathlib import Path

import oracle

import numpy

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="+", type=Path)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "cases")
options = parser.parse_args()
options.out.mkdir(parents=True, exist_ok=True)

for group in options.groups:
    oracle.cases.clear()
    oracle.rng.bit_generator.state = numpy.random.PCG64([options.seed, zlib.crc32(group.stem.encode())]).state
    runpy.run_path(str(group))
    lines = [
        json.dumps(dict(id=f"{group.stem}/{i}") | c, separators=(",", ":"), allow_nan=False)
        for i, c in enumerate(oracle.cases)
    ]
    (options.out / f"{group.stem}.jsonl").write_text("\n".join(lines) + "\n")
    print(f"{group.stem}: {len(lines)} cases, {sum(map(len, lines)) // 1024} KB")
sys.exit("\n".join(oracle.problems) or 0)
