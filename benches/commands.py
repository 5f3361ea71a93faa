"""Times commands on a usual input and on ten times that, with their memory: commands.py HEARKEN"""

import math
import os
import random
import struct
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

HEARKEN = Path(sys.argv[1]).resolve()


def timed(name, *words):
    runs = []
    for _ in range(3):
        child = subprocess.Popen([HEARKEN, *map(str, words)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0, name
        runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    print(f"{name:44} {min(runs)[0]:7.3f} s {min(runs)[1]:5.0f} MB", flush=True)


def project(lines):
    """Objects of 100 lines, each with a source and twelve events."""
    event = """  event Go{0}(integer count) {{
    for (integer i = 0; i < count; i += 1) {{
      float size = Random(0.2, 0.9) * speed;
      boots.SetWeight(size);
      boots.Trigger(gain: Random(-3::dB, 0::dB));
      next = {1}::ms / speed;
    }}
  }}
"""
    head = 'soundobject Thing{0} {{\n  shared float speed = 1.0 in [0.5, 2.0];\n  source boots = "Footstep" -> Master;\n'
    things = (head.format(n) + "".join(event.format(k, 100 + n + k) for k in range(12)) + "}\n" for n in range(lines // 100))
    Path("project.gaf").write_text("".join(things))


def sounds(folder, count):
    for n in range(count):
        path = Path(folder) / f"group{n % 20}" / f"sound{n}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        turn, decay = random.uniform(0.03, 1.0), random.uniform(500, 6000)
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, 24000, 0, "NONE", ""))
            file.writeframes(struct.pack("<12000h", *(int(20000 * math.sin(turn * k) * math.exp(-k / decay)) for k in range(12000))))


def tunes(count):
    for n in range(count):
        notes = b"".join(bytes([0, 0x90, pitch, 90, 48, 0x80, pitch, 0]) for pitch in random.choices(range(55, 80), k=200))
        track = notes + bytes([0, 0xFF, 0x2F, 0])
        Path(f"{n}.mid").write_bytes(b"MThd" + struct.pack(">IHHH", 6, 0, 1, 96) + b"MTrk" + struct.pack(">I", len(track)) + track)
    return [f"{n}.mid" for n in range(count)]


random.seed(1)
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    timed("start, and render the first block", "render", "Glass", "--duration", "64samples", "-o", "a.wav")
    timed("the same for the demo, with its listeners", "demo", "--duration", "64samples", "-o", "a.wav")
    for lines in 5000, 50000:
        project(lines)
        timed(f"compile {lines} lines", "check", "project.gaf")
        timed("  pack them", "pack", "project.gaf", "-o", "a.bank")
        timed("  load the bank", "check", "a.bank")
        timed("  write their bindings", "bindings", "project.gaf")
    for count in 100, 1000:
        sounds(f"sounds{count}", count)
        timed(f"build a library of {count} sounds", "sounds", "build", f"sounds{count}", "-o", "a.sounds")
        timed("  clustered", "sounds", "build", f"sounds{count}", "--cluster", "-o", "a.sounds")
    for count in 1000, 10000:
        timed(f"learn from {count} tunes", "learn", *tunes(count), "--order", 2, "-o", "a.markov")
