"""A Hub repository, accessed with retries."""

import time
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatchcase
from http import HTTPStatus
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError
from huggingface_hub.utils import httpx

from ..model.generated_files import Update

RETRY_DELAYS = (1, 2, 4, 8)  # seconds

_TRANSIENT_STATUSES = {429, 500, 502, 503, 504}
_INITIAL_FILES = {".gitattributes", "README.md"}  # the Hub may create them with the repository


class PublishError(ValueError):
    """Nothing was published."""


class Repository:
    """The state of a repository when this object was created. It need not exist.

    Attributes:
        id: `repo_id`, with the user's name if it had no owner.
        info: The Hub's description, or None.
        file_names: The paths of its files.
    """

    def __init__(self, repo_id: str, repo_type: str) -> None:
        if not get_token():
            raise PublishError("no Hugging Face token: run `hf auth login`, or set HF_TOKEN to one with write access")
        self._api, self._type = HfApi(), repo_type
        try:
            user_name = _retry_request(self._api.whoami)["name"]
        except HfHubHTTPError as error:
            if error.response.status_code == HTTPStatus.UNAUTHORIZED:
                raise PublishError(f"the Hub did not accept the token: {error}") from None
            raise
        self.id = repo_id if "/" in repo_id else f"{user_name}/{repo_id}"
        try:
            self.info = self._call(self._api.repo_info)
        except RepositoryNotFoundError:
            self.info = None
        self.file_names = {file.rfilename for file in self.info.siblings} if self.info else set()

    @property
    def is_empty(self) -> bool:
        return self.file_names <= _INITIAL_FILES

    def download_files(self, patterns: list[str], directory: Path) -> None:
        for name in self.file_names:
            if any(fnmatchcase(name, pattern) for pattern in patterns):
                self._call(self._api.hf_hub_download, filename=name, revision=self.info.sha, local_dir=directory)

    def commit_update(self, update: Update, source_directory: Path, public: bool) -> str:
        """Apply `update` in one commit and return its URL. `public` applies only if the repository is new."""
        operations = [
            *(CommitOperationAdd(name, source_directory / name) for name in update.written),
            *(CommitOperationDelete(name) for name in update.deleted),
        ]
        if self.info:  # parent_commit protects files that were pushed after the update was planned
            return self._create_commit(operations, parent_commit=self.info.sha)
        self._call(self._api.create_repo, private=True, space_sdk="gradio" if self._type == "space" else None)
        try:
            url = self._create_commit(operations)
        except PublishError:
            with suppress(PublishError, HfHubHTTPError):
                if set(self._call(self._api.list_repo_files)) <= _INITIAL_FILES:  # else the commit landed after all
                    self._call(self._api.delete_repo)
            raise
        if public:  # only now, so that nobody sees it incomplete
            self._call(self._api.update_repo_settings, private=False)
        return url

    def _create_commit(self, operations: list[Any], **options: Any) -> str:
        try:
            commit = self._call(
                self._api.create_commit, operations=operations, commit_message="Publish hf-lac", **options
            )
        except (OSError, ValueError, RuntimeError) as error:
            raise PublishError(f"the upload failed: {error}") from error
        return commit.commit_url

    def _call(self, method: Callable[..., Any], **arguments: Any) -> Any:
        return _retry_request(lambda: method(repo_id=self.id, repo_type=self._type, **arguments))


def _retry_request(send_request: Callable[[], Any]) -> Any:
    """Retry after a network error or a transient status, and raise PublishError if it persists."""
    for delay in [*RETRY_DELAYS, 0]:
        try:
            return send_request()
        except httpx.TransportError as error:
            message = f"network error, the Hub could not be reached: {error}"
        except HfHubHTTPError as error:
            if error.response.status_code not in _TRANSIENT_STATUSES:
                raise
            message = f"the Hub is unavailable (HTTP {error.response.status_code}): try again later"
        time.sleep(delay)
    raise PublishError(message)
