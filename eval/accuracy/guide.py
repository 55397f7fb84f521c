"""Run the commands in docs/fixing-lookalikes.md, write in their output, and retake docs/report.png.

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
CONSOLE_BLOCK = re.compile(r"(?<=```console\n).*?(?=```)", re.DOTALL)


def transcript(block, folder):
    """A block's commands, each followed by what it prints now."""
    lines = []
    for command in re.findall(r"^\$ toolsift (.*)", block, re.MULTILINE):
        # Unbuffered, so that notes and results come in the order that a terminal shows them.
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
    command = [
        "chromium",
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--hide-scrollbars",
        f"--user-data-dir={page.parent / 'browser'}",
        "--window-size=1168,788",
        f"--screenshot={image}",
        page.as_uri(),
    ]
    subprocess.run(command, check=True, capture_output=True, timeout=120)


def main():
    # The commands write files, so they run in a copy.
    with tempfile.TemporaryDirectory() as scratch:
        for part in ("catalog", "eval/workplace"):
            shutil.copytree(ROOT / part, Path(scratch, part))
        text = GUIDE.read_text("utf-8")
        text = CONSOLE_BLOCK.sub(lambda block: transcript(block[0], scratch), text)
        GUIDE.write_text(text, "utf-8")
        screenshot(Path(scratch, "report.html"), ROOT / "docs/report.png")


if __name__ == "__main__":
    main()
