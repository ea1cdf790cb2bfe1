"""Get a backbone from the Hugging Face hub. Its client locks, and keeps only whole files."""

import logging
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import errors
from tqdm import tqdm

from barkid import PluginError
from barkid_plugins.descriptors._checkpoint import FILES
from barkid_plugins.descriptors._network import report_progress, silenced

log = logging.getLogger("barkid")

_MEGABYTE = 10**6


def hub_folder(model: str, revision: str) -> Path:
    """The local copy of a hub model, in a folder named for its commit. Only what is missing is downloaded."""
    folder = _file(model, FILES[0], revision).parent
    for name in FILES[1:]:
        _file(model, name, folder.name)
    return folder


def _file(model: str, name: str, revision: str) -> Path:
    try:
        # hf_hub_download can open a socket even when it is told to use local files only.
        if isinstance(path := hub.try_to_load_from_cache(model, name, revision=revision), str):
            return Path(path)
        with silenced("huggingface_hub"):
            return Path(hub.hf_hub_download(model, name, revision=revision, tqdm_class=_unseen_bar(model)))
    except Exception as error:  # the client passes on its HTTP library's errors too
        raise _explained(error, model, name, revision) from error


def _unseen_bar(model: str) -> type:
    """The client tells its progress only to a tqdm."""

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})
            self._megabytes = round((self.total or 0) / _MEGABYTE)
            self._told = -1

        def update(self, n: int = 1) -> None:
            self.n += n
            if self._megabytes and self._told < (done := min(round(self.n / _MEGABYTE), self._megabytes)):
                if self._told < 0:
                    log.info("Downloading %s from Hugging Face, once: %d MB.", model, self._megabytes)
                report_progress("Downloading (MB)", done, self._megabytes)
                self._told = done

        def update_transfer(self, *_: Any, **__: Any) -> None:
            """With these the client makes one bar for a file, not two."""

        set_transfer_postfix_str = set_postfix_str = update_transfer

    return Bar


def _explained(error: Exception, model: str, name: str, revision: str) -> PluginError:
    causes = error, error.__cause__
    code, reason = "backbone_not_found", str(error).strip().partition("\n")[0].rstrip(".")
    if any(isinstance(cause, errors.RevisionNotFoundError) for cause in causes):
        problem = f"has no revision {revision!r} on Hugging Face. Correct the descriptor's `revision`."
    elif isinstance(error, errors.RemoteEntryNotFoundError):
        problem = f"has no {name} on Hugging Face. Choose one that has {', '.join(FILES)}."
    elif isinstance(error, errors.GatedRepoError):
        problem = "is gated. Accept its terms on Hugging Face, and run `hf auth login`."
    elif isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
        problem = "is no folder or file here, and no public model on Hugging Face. Check the name."
    elif isinstance(error, OSError) and error.filename:
        code = "weights_missing"
        problem = f"cannot be stored ({reason}). Set HF_HOME to a folder that can be written."
    else:
        code = "weights_missing"
        problem = (
            f"is not on this machine, and Hugging Face cannot be reached ({error.__cause__ or reason}).\n"
            "Connect once and run `barkid fetch`, naming the model or recipe unless it is the default.\n"
            f"Or copy its {', '.join(FILES)} into a folder, and set the descriptor's `model` to that folder.\n"
            "Or train with `-r bark`, `-r leaf`, `-r flower` or `-r tree`, which need no download. "
            "Nor does a model saved with --bundle."
        )
    return PluginError(f"The backbone {model!r} {problem}", code=code)
