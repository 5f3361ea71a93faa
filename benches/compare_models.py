"""Compares `paths` with `wave` for hidden listeners: compare_models.py HEARKEN SPACING NEAREST FURTHEST MAP..."""

import json
import math
import random
import statistics
import subprocess
import sys


def trace(level, pairs, *options):
    points = [f"{a[0]},{a[1]}:{b[0]},{b[1]}" for a, b in pairs]
    out = subprocess.check_output([sys.argv[1], "trace", level, *points, "--json", *options])
    return [json.loads(line) for line in out.splitlines()]


nearest, furthest = map(float, sys.argv[3:5])
for level in sys.argv[5:]:
    rows = open(level).read().splitlines()[4:]
    cells = [(x / 2 + 0.25, y / 2 + 0.25) for y, row in enumerate(rows) for x, cell in enumerate(row) if cell == "."]
    chance = random.Random(1)
    pairs = [pair for _ in range(20_000) if nearest < math.dist(*(pair := chance.sample(cells, 2))) < furthest][:1000]
    hidden = [(pair, way) for pair, way in zip(pairs, trace(level, pairs)) if 1.03 * math.dist(*pair) < (way["path_m"] or 0) < furthest * 5 / 3][:40]
    both = list(zip((way for _, way in hidden), trace(level, [pair for pair, _ in hidden], "--spacing", sys.argv[2])))
    degrees = statistics.median(abs((a["bearing_deg"] - b["bearing_deg"] + 180) % 360 - 180) for a, b in both)
    gaps = [a["bands"][0]["total_db"] - b["bands"][0]["total_db"] for a, b in both]
    print(f"{level}: {len(both)} pairs, {degrees:.1f}°, {statistics.median(map(abs, gaps)):.1f} dB, bias {statistics.median(gaps):+.1f} dB")
