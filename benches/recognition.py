"""Our version of SPREAD's Table 1: recognition.py HEARKEN SOUNDS MAP...

Each recording in the folder SOUNDS is played once on each Moving AI map, at 85 dB, to 30 listeners. Sources and
listeners stand at random within a walk of 15 m of one spot.
"""

import json
import math
import random
import subprocess
import sys
import tempfile
from pathlib import Path

hearken, sounds, maps = sys.argv[1], Path(sys.argv[2]).resolve(), [Path(name).resolve() for name in sys.argv[3:]]
files = {file.relative_to(sounds).with_suffix("").as_posix(): file for file in sorted(sounds.rglob("*.wav"))}


def holds(category, path):
    return not category or f"{path}/".startswith(f"{category}/")


def places(level, chance):
    cells = {(x, y) for y, row in enumerate(level.read_text().splitlines()[4:]) for x, cell in enumerate(row) if cell == "."}
    near = {chance.choice(sorted(cells))}
    for _ in range(30):
        near |= {(x + dx, y + dy) for x, y in near for dx, dy in ((0, 1), (1, 0), (0, -1), (-1, 0))} & cells
    return [[x / 2 + 0.25, y / 2 + 0.25] for x, y in sorted(near)]


def answers(folder, level, ambient, overlaps):
    chance = random.Random(1)
    spots = places(level, chance)
    scene = f"[level]\nfile = '{level}'\n[hearing]\nsounds = 'known.sounds'\nambient = {ambient}\n"
    for at, (path, file) in enumerate(files.items()):
        spot, other = chance.choice(spots), chance.choice(list(files.values()))
        scene += f"[[sound]]\nname = '{path}'\ntime = '{4 * at + 1}s'\nat = {spot}\nlevel = 85\nfile = '{file}'\n"
        scene += f"[[sound]]\nname = '{at}'\ntime = '{4 * at + 0.8}s'\nat = {spot}\nlevel = 88\nfile = '{other}'\n" * overlaps
    scene += "".join(f"[[listener]]\nname = '{at}'\nat = {spot}\n" for at, spot in enumerate(chance.sample(spots, 30)))
    (folder / "scene.toml").write_text(scene)
    log = subprocess.check_output([hearken, "render", folder / "scene.toml", "--log", "-"])
    return [it for it in map(json.loads, log.splitlines()) if it.get("final") and it["emitter"] in files]


def worth(percept):
    under = sum(holds(percept["category"], path) for path in files)
    return math.log(len(files) / under) / math.log(len(files)) * (1 if holds(percept["category"], percept["emitter"]) else -1)


rows = [(bands, frames, 30, False) for bands in (1, 3, 6, 16) for frames in (10, 50)] + [(16, 50, 60, False), (16, 50, 30, True)]
print("bands frames ambient overlapped: heard, best candidate exact, named, only its group, wrong, score")
for bands, frames, ambient, overlaps in rows:
    with tempfile.TemporaryDirectory() as folder:
        build = [hearken, "sounds", "build", sounds, "-o", f"{folder}/known.sounds", f"--bands={bands}", f"--frames={frames}"]
        subprocess.check_output(build)
        heard = [percept for level in maps for percept in answers(Path(folder), level, ambient, overlaps)]
    tests = [
        lambda it: it["candidates"][0] == it["emitter"],
        lambda it: it["category"] == it["emitter"],
        lambda it: it["category"] not in ("", it["emitter"]) and holds(it["category"], it["emitter"]),
        lambda it: not holds(it["category"], it["emitter"]),
    ]
    shares = [len(heard) / 30 / len(files) / len(maps)] + [sum(map(test, heard)) / len(heard) for test in tests]
    print(bands, frames, ambient, overlaps, *(f"{share:.1%}" for share in shares), f"{sum(map(worth, heard)) / len(heard):.2f}")
