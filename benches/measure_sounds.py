#!/usr/bin/env python3
"""Prints the centroid, length and onsets of each WAV file's first second, and their means. Needs NumPy and SciPy."""

import sys

import numpy as np
from scipy.io import wavfile
from scipy.signal import butter, resample_poly, sosfilt

RATE = 48_000


def measure(path):
    rate, samples = wavfile.read(path)
    left = samples.reshape(len(samples), -1)[:rate, 0].astype(float)
    sound = sosfilt(butter(8, 10_000, fs=RATE, output="sos"), resample_poly(left, RATE, rate))

    power = abs(np.fft.rfft(sound)) ** 2
    centroid = np.average(np.fft.rfftfreq(len(sound), 1 / RATE), weights=power)

    energy = np.cumsum(sound**2)
    start, end = np.searchsorted(energy, energy[-1] * np.array([0.01, 0.95]))

    treble = sosfilt(butter(2, 1000, "highpass", fs=RATE, output="sos"), sound)
    steps = (treble[: len(treble) // 240 * 240].reshape(-1, 240) ** 2).mean(axis=1)
    onsets = np.sum((steps[2:] > 2 * (steps[1:-1] + steps[:-2])) & (steps[2:] > steps.max() / 1000))
    return centroid, 1000 * (end - start) / RATE, onsets


rows = {path: measure(path) for path in sys.argv[1:]}
rows["mean"] = np.mean(list(rows.values()), axis=0)
for name, (centroid, milliseconds, onsets) in rows.items():
    print(f"{centroid:.0f} Hz, {milliseconds:.0f} ms, {onsets:.0f} onsets: {name}")
