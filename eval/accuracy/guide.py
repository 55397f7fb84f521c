"""Run the console blocks of docs/fixing-lookalikes.md, write their output into it, and retake docs/report.png.

    python -m eval.accuracy.guide

The screenshot needs `chromium`.
"""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GUIDE = ROOT / "docs/fixing-lookalikes.md"
BLOCK = re.compile(r"(?<=```console\n).*?(?=```)", re.DOTALL)


def transcript(block, folder):
    lines = []
    for command in re.findall(r"^\$ toolsift (.*)", block, re.MULTILINE):
        arguments = [sys.executable, "-u", "-m", "toolsift.cli", *shlex.split(command)]
        done = subprocess.run(
            arguments,
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        if done.returncode:
            sys.exit(f"toolsift {command} failed:\n{done.stdout}")
        lines += [f"$ toolsift {command}", done.stdout.rstrip()]
    return "\n".join(lines) + "\n"


def screenshot(page, image):
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--hide-scrollbars"]
    options += [
        f"--user-data-dir={page.parent / 'browser'}",
        "--window-size=1168,788",
        f"--screenshot={image}",
    ]
    subprocess.run(
        ["chromium", *options, page.as_uri()], check=True, capture_output=True, timeout=120
    )


with tempfile.TemporaryDirectory() as scratch:
    for part in ("catalog", "eval/workplace"):
        shutil.copytree(ROOT / part, Path(scratch, part))
    GUIDE.write_text(
        BLOCK.sub(lambda block: transcript(block[0], scratch), GUIDE.read_text("utf-8")), "utf-8"
    )
    screenshot(Path(scratch, "report.html"), ROOT / "docs/report.png")
