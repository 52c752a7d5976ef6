"""Photographs, print, speech and text, to give to models and applications."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray
from PIL import Image

from bench.errors import BenchError
from bench.process import ROOT

# scikit-image's photographs, and its scan of a printed page.
PICTURES = Path(str(files("skimage") / "data"))
PAGE = "page.png"
# Left, top, right and bottom.
PAGE_LINES = [(2, 8, 296, 38), (2, 46, 382, 67), (2, 64, 382, 86), (2, 114, 180, 140)]
PAGE_WORDS = [(2, 8, 82, 38), (148, 8, 296, 38)]

# A LibriVox reading of "Sense and Sensibility", at 16 kHz, from Debian's pocketsphinx-testdata.
READING = Path("/usr/share/pocketsphinx/test/data/librivox")

SENTENCES = [
    "Rain is likely tomorrow.",
    "The train to the coast leaves at a quarter past nine.",
    "Knead the dough until it is smooth, then let it rise in a warm place for an hour.",
    "A compiler translates a program before it runs, so that nothing is left to decide later.",
]
HEBREW_SENTENCES = [
    "מחר ירד גשם בצפון הארץ.",
    "הרכבת לחיפה יוצאת בתשע ורבע, ואנחנו צריכים להגיע לתחנה לפני כן.",
]
ARABIC_SENTENCE = "ذهب الولد إلى المدرسة في الصباح"


def photograph(name: str) -> Image.Image:
    with Image.open(PICTURES / name) as file:
        return file.convert("RGB")


def planes(image: Image.Image) -> NDArray[np.float32]:
    """Channels, rows and columns, from 0 to 1."""
    return np.ascontiguousarray(np.atleast_3d(image).transpose(2, 0, 1) / 255, np.float32)


def recordings() -> list[Path]:
    """Five of them, of three to seven seconds."""
    if found := sorted(READING.glob("*.wav")):
        return found
    raise BenchError(f"{READING} has no recordings; install Debian's pocketsphinx-testdata")


def assorted_files() -> list[Path]:
    """Each of another type."""
    texts = [ROOT / name for name in ("Makefile", "LICENSE", "CMakePresets.json", ".gitignore")]
    return [*texts, PICTURES / PAGE, PICTURES / "rocket.jpg", recordings()[0]]


def speech() -> list[NDArray[np.float32]]:
    return [soundfile.read(path, dtype="float32")[0] for path in recordings()]
