"""Download a base model into the hub's cache, without ever waiting long on a hub that is silent.

The hub's client retries for minutes and cannot be interrupted. So it runs on a thread of its own,
and callers wait for it only while it makes progress.
"""

import math
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolsift._errors import EncoderError
from toolsift._locks import Lock, no_fork
from toolsift._progress import on_terminal
from toolsift.encoding._base import WEIGHTS_FILE, BaseModel

# All in seconds.
FIRST_ANSWER_WITHIN = 8.0
RETRY_AFTER = 30.0
_POLL = 0.1

_downloads: dict[Path, "_Download"] = {}
_starting = Lock()


def hub_folder(base: BaseModel) -> Path:
    """Where the hub's cache keeps the model's files."""
    # The layout is documented. The client's own lookup takes a tenth of a second to import.
    with no_fork():
        from huggingface_hub import constants

    repository = "models--" + base.repository.replace("/", "--")
    return Path(constants.HF_HUB_CACHE, repository, "snapshots", base.revision)


def download(
    base: BaseModel, files: list[str], *, patience: float | None = None, again: bool = False
) -> None:
    """Fetch some of a model's files. If this gives up waiting, the download itself goes on.

    Args:
        patience: The seconds without progress after which to give up, for a caller that can do
            without the model.
        again: Replace the files that are there.
    """
    folder = hub_folder(base)
    with _starting:
        current = _downloads.get(folder)
        if current is None or current.is_over():
            current = _Download(base, files, again)
            _downloads[folder] = current
    current.wait(patience)


def fetch_command(base: BaseModel, folder: Path) -> str:
    files = " ".join(base.checksums)
    return f"hf download {base.repository} {files} --revision {base.revision} --local-dir {folder}"


class _Download:
    """One attempt, which all callers share. Once it has failed or stalled, none of them waits."""

    def __init__(self, base: BaseModel, files: list[str], again: bool) -> None:
        with no_fork():
            from huggingface_hub import constants, file_download

        self._client = file_download
        self._endpoint = constants.ENDPOINT
        # This is long enough for the client to time out and resume once.
        self._longest_silence = 2.0 * constants.HF_HUB_DOWNLOAD_TIMEOUT
        self._base = base
        self._blobs = hub_folder(base).parent.parent / "blobs"
        self._bytes_on_disk = self._count_bytes()
        self._has_answered = False
        self._error: Exception | None = None
        self._last_progress = time.monotonic()
        # The small file goes first, to show soon whether the hub works.
        files = sorted(files, key=lambda file: file == WEIGHTS_FILE)
        self._thread = threading.Thread(
            target=self._run, args=(files, again), name="toolsift-download", daemon=True
        )
        self._thread.start()

    def is_over(self) -> bool:
        """Whether a new attempt may start."""
        if self._thread.is_alive():
            return False
        return self._error is None or self._silence() > RETRY_AFTER

    def wait(self, patience: float | None) -> None:
        while self._thread.is_alive():
            self._notice_other_processes()
            if self._silence() >= self._limit(patience):
                raise self._failure(f"{self._endpoint} is silent or very slow")
            self._thread.join(_POLL)
        if self._error:
            reason = f"{type(self._error).__name__}: {self._error!s:.200}"
            raise self._failure(" ".join(reason.split())) from self._error

    def _limit(self, patience: float | None) -> float:
        if patience is not None:
            return patience
        if not self._has_answered:
            return FIRST_ANSWER_WITHIN
        # Someone who watches the progress bar can judge a slow link for themselves.
        return math.inf if on_terminal() else self._longest_silence

    def _run(self, files: list[str], again: bool) -> None:
        repository = self._base.repository
        revision = self._base.revision
        try:
            # Unlike a download, this asks only once, so a hub that is down is known at once.
            url = self._client.hf_hub_url(repository, files[0], revision=revision)
            self._client.get_hf_file_metadata(url, timeout=FIRST_ANSWER_WITHIN)
            self._has_answered = True
            for file in files:
                self._note_progress()
                self._client.hf_hub_download(
                    repository,
                    file,
                    revision=revision,
                    force_download=again,
                    tqdm_class=self._progress_bar(),
                )
        except Exception as error:
            self._error = error

    def _progress_bar(self) -> Any:
        from huggingface_hub.utils.tqdm import tqdm

        note_progress = self._note_progress

        class Bar(tqdm):
            def __init__(self, *args: Any, **options: Any) -> None:
                options["disable"] = not on_terminal()
                super().__init__(*args, **options)  # type: ignore[no-untyped-call]

            def update(self, n: float | None = 1) -> None:
                note_progress()
                super().update(n)

        return Bar

    def _notice_other_processes(self) -> None:
        """While another process fetches the same file, ours waits for it and reports nothing."""
        bytes_on_disk = self._count_bytes()
        if bytes_on_disk != self._bytes_on_disk:
            self._bytes_on_disk = bytes_on_disk
            self._note_progress()

    def _count_bytes(self) -> int:
        total = 0
        for path in self._blobs.glob("*"):
            with suppress(OSError):  # It was renamed just now.
                total += path.stat().st_size
        return total

    def _note_progress(self) -> None:
        self._last_progress = time.monotonic()

    def _silence(self) -> float:
        return time.monotonic() - self._last_progress

    def _failure(self, reason: str) -> EncoderError:
        command = fetch_command(self._base, Path("models", self._base.name))
        return EncoderError(
            f"The model {self._base.repository} is not cached and could not be downloaded "
            f"({reason}). Set HF_ENDPOINT to a mirror, or raise HF_HUB_DOWNLOAD_TIMEOUT on a slow "
            f"link. With no network, run `toolsift prepare` on another machine, or `{command}` "
            "and set TOOLSIFT_MODELS to a copy of that models folder."
        )
