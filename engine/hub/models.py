"""Fetching a model's tokenizer from the Hugging Face hub, into the hub client's own cache."""

from collections.abc import Callable
from pathlib import Path

from toktui.engine.base.context import is_offline
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.network import in_background, wait_for
from toktui.engine.formats import gpt2, hf

PREFIX = "hf:"


def fetch(repo: str, *, offline: bool = False, check: Callable[[], None] = lambda: None) -> Path:
    """The repository's `tokenizer.json`, or its `vocab.json` with `merges.txt` beside it."""
    from huggingface_hub import errors

    offline = is_offline(offline)
    try:
        return wait_for(in_background(lambda: _download(repo, offline)), check)
    except errors.HFValidationError as error:
        raise UsageError(f"{repo!r} cannot name a model.", "Write hf:OWNER/NAME.") from error
    except errors.LocalEntryNotFoundError as error:
        why = "toktui is offline" if offline else "the hub did not supply it"
        remedy = "Check the name and the network, or give the path of its tokenizer.json."
        raise ToktuiError(f"{repo} is not cached and {why}.", remedy) from error
    except errors.EntryNotFoundError as error:
        cause = f"{repo} has neither {hf.TOKENIZER_NAME} nor {gpt2.VOCAB_NAME}."
        raise ToktuiError(cause, "toktui reads byte-level BPE tokenizers.") from error
    except errors.RepositoryNotFoundError as error:
        remedy = "Check the name. For a private or gated model, run `hf auth login`."
        raise ToktuiError(f"The hub has no model {repo} that you may read.", remedy) from error
    except ToktuiError:
        raise
    except Exception as error:  # the client's HTTP library, and so its errors, vary by version
        reason = str(error).partition("\n")[0]
        raise ToktuiError(f"Cannot fetch {repo}: {reason}", "Try again later.") from error


def _download(repo: str, offline: bool) -> Path:
    from huggingface_hub import errors, hf_hub_download

    offline = offline or not _is_reachable(repo)

    def download(name: str) -> Path:
        return Path(hf_hub_download(repo, name, local_files_only=offline))

    try:
        return download(hf.TOKENIZER_NAME)
    except errors.EntryNotFoundError as error:
        if isinstance(error, errors.LocalEntryNotFoundError) and not offline:
            raise
    download(gpt2.MERGES_NAME)
    return download(gpt2.VOCAB_NAME)


def _is_reachable(repo: str) -> bool:
    """Ask once. A download from a hub that is down retries for half a minute, and prints."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(repo, hf.TOKENIZER_NAME)
    try:
        get_hf_file_metadata(url)
    except errors.HfHubHTTPError as error:
        return error.response.status_code in (401, 403, 404)  # the download explains these
    except Exception:
        return False
    return True
