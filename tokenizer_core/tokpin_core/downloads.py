"""Fetches tokenizer files from their publishers: rank files by hash, and Hugging Face repositories by commit."""

import contextlib
import hashlib
import os
import re
import tempfile
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from http.client import HTTPException
from pathlib import Path

import platformdirs

from tokpin_core.errors import InvalidArgumentError, NotFoundError, UnavailableError
from tokpin_core.formats import MAX_SOURCE_BYTES

TIMEOUT_SECONDS = 30
Progress = Callable[[int], None]
"""Called with the bytes downloaded so far."""


def rank_file(url: str, sha256: str, progress: Progress | None = None) -> bytes:
    """The file at `url`, through a cache that has the layout of tiktoken's."""
    folder = Path(os.environ.get("TIKTOKEN_CACHE_DIR") or platformdirs.user_cache_path("tokpin") / "downloads")
    cached = folder / hashlib.sha1(url.encode(), usedforsecurity=False).hexdigest()
    with contextlib.suppress(OSError):
        if hashlib.sha256(data := cached.read_bytes()).hexdigest() == sha256:
            return data
    data = _download(url, progress)
    if hashlib.sha256(data).hexdigest() != sha256:
        raise UnavailableError(
            f"The download from {url} does not have its published SHA-256, so it was discarded. "
            "It may have been cut off, or replaced by a proxy's page. Try again."
        )
    with contextlib.suppress(OSError):  # a cache that cannot be written only costs another download
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            (part := Path(scratch, "part")).write_bytes(data)
            part.replace(cached)
    return data


def _download(url: str, progress: Progress | None) -> bytes:
    data = bytearray()
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            while len(data) <= MAX_SOURCE_BYTES and (block := response.read(1 << 16)):
                data += block
                if progress:
                    progress(len(data))
    except (OSError, HTTPException) as error:
        raise UnavailableError(
            f"Cannot download {url}: {error}. Try again, or fetch the file on another machine and import it by path."
        ) from error
    return bytes(data)


def hub_folder(source: str, main_files: Sequence[str], other_files: Sequence[str]) -> tuple[Path, str]:
    """A folder with the files of `hf:ORG/REPO[@REVISION]`, all from one commit, and the repository's own name.

    Of `main_files`, only the first that the repository has is fetched. A cached commit needs no network.
    """
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    repository, _, revision = source.removeprefix("hf:").partition("@")
    # It draws three bars a call, also into logs and when everything is cached.
    with _hub_failures(source), disable_progress_bars():
        commit: str | None = revision
        if not re.fullmatch("[0-9a-f]{40}", revision):
            # Asked of the hub itself: a download by branch name falls back to a stale cache without a word.
            commit = hub.model_info(repository, revision=revision or None, timeout=TIMEOUT_SECONDS).sha
        for main_file in main_files:
            folder = Path(hub.snapshot_download(repository, revision=commit, allow_patterns=[main_file, *other_files]))
            if any(folder.glob(main_file)):
                break
    return folder, repository.rpartition("/")[2]


@contextlib.contextmanager
def _hub_failures(source: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.HFValidationError as error:
        raise InvalidArgumentError(f"{source!r:.200} is not of the form hf:ORG/REPO[@REVISION].") from error
    except Exception as error:  # its HTTP library's errors share no base with its own
        answer = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
        if isinstance(answer, errors.HfHubHTTPError) and answer.response.status_code in (401, 403, 404):
            raise NotFoundError(
                f"Hugging Face has no {source} that you may read. Check the name and the revision; "
                "for a gated or private model, accept its terms and set HF_TOKEN."
            ) from error
        cause = str(error).strip().partition("\n")[0]
        raise UnavailableError(
            f"Cannot download {source} ({cause:.300}). Check the name and the network, or import a copy by path."
        ) from error
