"""Copies here, with a small palette, the screenshots that the docs show: `make screenshots`."""

from pathlib import Path

from PIL import Image

FOLDER = Path(__file__).resolve().parent
TAKEN = FOLDER.parents[1] / "clients" / "vscode" / "build" / "screenshots"
THEMES = {"hover": "light", "graph": "dark", "tensor": "light", "comparison": "dark"}
# These are of SmolLM2, and are taken only on request.
REAL = [path.stem for name in ("decoder", "transformer") for path in TAKEN.glob(f"{name}-*.png")]
SOURCES = {name: f"{name}-{theme}" for name, theme in THEMES.items()} | dict(zip(REAL, REAL))

for name, source in SOURCES.items():
    with Image.open(TAKEN / f"{source}.png") as image:
        small = image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1)
    small.save(FOLDER / f"{name}.png", optimize=True)
