"""A store under a prefix of an S3 bucket."""

import mimetypes
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import boto3
import botocore.session
from botocore import exceptions
from botocore.config import Config
from botocore.utils import parse_timestamp
from urllib3.exceptions import SSLError

from fdesl_tasks.config import S3Settings
from fdesl_tasks.errors import ConflictError, StoreError
from fdesl_tasks.storage.base import Blob, Entry, Store

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

T = TypeVar("T")

_TRIES = 4
_DELETES_PER_REQUEST = 1000
_DENIED = {"AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "403"}
_UNCHANGED = {"304", "NotModified"}
_AWAY = (exceptions.EndpointConnectionError, exceptions.ConnectionClosedError, exceptions.ConnectTimeoutError)
_FIRST_PAUSE = 0.25
_NEXT_STEP = (
    "Check that the server is up and that `s3.endpoint_url` is right, and try again. To outlast longer "
    "restarts, raise `s3.attempts`."
)
_BROKEN_BODY = (
    exceptions.ResponseStreamingError,
    exceptions.IncompleteReadError,
    exceptions.ReadTimeoutError,
    SSLError,  # botocore translates urllib3's other errors while a body is read, but not this one
)


def client_config(settings: S3Settings) -> Config:
    return Config(retries={"mode": "standard", "total_max_attempts": settings.attempts}, connect_timeout=10)


def default_client(settings: S3Settings) -> "S3Client":
    """A client with credentials from boto3's usual chain."""
    try:
        core = botocore.session.get_session()
        core.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_timestamp)
        session = boto3.Session(region_name=settings.region, botocore_session=core)
        return session.client("s3", endpoint_url=settings.endpoint_url, config=client_config(settings))
    except (exceptions.BotoCoreError, ValueError) as error:
        raise StoreError(f"Cannot set up S3: {error}. Check `s3` in the settings and AWS_*.") from error


def _timestamp(text: str) -> datetime:
    """botocore's own parser would take half the time of a long listing."""
    try:
        moment = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        return parse_timestamp(text)
    return moment if moment.tzinfo else parse_timestamp(text)


def _pause_for_a_restart(most: int, attempts: int, caught_exception: Any, response: Any, **_: Any) -> Any:
    """The seconds until the next try at a server that is away. botocore's own pauses add up to about one.

    None leaves the choice to botocore.
    """
    is_away = isinstance(caught_exception, _AWAY) or bool(response and _is_starting(response[1]))
    return min(_FIRST_PAUSE * 2 ** (attempts - 1), 20) if is_away and attempts < most else None


def _is_starting(answer: Any) -> bool:
    status = answer.get("ResponseMetadata", {}).get("HTTPStatusCode")
    return status in (502, 503, 504) and answer.get("Error", {}).get("Code") != "SlowDown"


class S3Store(Store):
    def __init__(self, client: "S3Client", url: str) -> None:
        self._client = client
        pause = partial(_pause_for_a_restart, client.meta.config.retries.get("total_max_attempts", 1))  # type: ignore[attr-defined]
        client.meta.events.register_first("needs-retry.s3", pause, unique_id="fdesl-restart")
        self._bucket, _, root = url.removeprefix("s3://").partition("/")
        self._root = f"{root.rstrip('/')}/" if root.strip("/") else ""

    def url(self, key: str = "") -> str:
        return f"s3://{self._bucket}/{self._root}{key}"

    def list(self, prefix: str = "") -> list[Entry]:
        pages = self._client.get_paginator("list_objects_v2")
        with self._errors("list", prefix):
            entries = [
                Entry(item["Key"].removeprefix(self._root), item["Size"], item["ETag"], item["LastModified"])
                for page in pages.paginate(Bucket=self._bucket, Prefix=self._root + prefix)
                for item in page.get("Contents", [])
                if not item["Key"].endswith("/")
            ]
        return sorted(entries, key=lambda entry: entry.key)

    def get(self, key: str) -> Blob | None:
        return self.refresh(key, None)

    def refresh(self, key: str, known: Blob | None) -> Blob | None:
        condition: dict[str, Any] = {"IfNoneMatch": known.tag} if known and known.tag else {}

        def fetch() -> Blob | None:
            try:
                answer = self._client.get_object(Bucket=self._bucket, Key=self._root + key, **condition)
            except self._client.exceptions.NoSuchKey:
                return None
            except exceptions.ClientError as error:
                if _code(error) in _UNCHANGED:
                    return known
                raise
            return Blob(answer["Body"].read(), answer["ETag"])

        with self._errors("read", key):
            return _persist(fetch)

    def download(self, entry: Entry, target: Path) -> None:
        def fetch() -> None:
            key = self._root + entry.key
            answer = self._client.get_object(Bucket=self._bucket, Key=key, IfMatch=entry.stamp)
            with target.open("wb") as file:
                shutil.copyfileobj(answer["Body"], file, 1 << 20)

        with self._errors("read", entry.key):
            _persist(fetch)

    def put(self, key: str, data: bytes) -> None:
        self._write(key, data)

    def swap(self, key: str, data: bytes, seen: Blob | None) -> None:
        self._write(key, data, **({"IfMatch": seen.tag} if seen else {"IfNoneMatch": "*"}))

    def _write(self, key: str, data: bytes, **condition: Any) -> None:
        content_type = mimetypes.guess_type(key)[0] or "application/octet-stream"
        with self._errors("write", key):
            _persist(
                lambda: self._client.put_object(
                    Bucket=self._bucket,
                    Key=self._root + key,
                    Body=data,
                    ContentType=content_type,
                    **condition,
                )
            )

    def delete(self, keys: Iterable[str]) -> None:
        names = [self._root + key for key in keys]
        for start in range(0, len(names), _DELETES_PER_REQUEST):
            batch = names[start : start + _DELETES_PER_REQUEST]
            with self._errors("delete under", ""):
                answer = self._client.delete_objects(
                    Bucket=self._bucket, Delete={"Objects": [{"Key": name} for name in batch], "Quiet": True}
                )
            for fault in answer.get("Errors", []):
                raise StoreError(f"Cannot delete s3://{self._bucket}/{fault['Key']}: {fault['Message']}.")

    @contextmanager
    def _errors(self, action: str, key: str) -> Iterator[None]:
        start = f"Cannot {action} {self.url(key)}"
        try:
            yield
        except exceptions.ClientError as error:
            code = _code(error)
            if code in {"PreconditionFailed", "NoSuchKey"}:
                raise ConflictError(f"{start}: it changed after it was seen. Run the day again.") from error
            if code == "NoSuchBucket":
                raise StoreError(f"{start}: the bucket {self._bucket!r} does not exist.") from error
            if code in _DENIED:
                raise StoreError(f"{start}: access is denied ({code}). Check the keys and policy.") from error
            advice = f". {_NEXT_STEP}" if _is_starting(error.response) else ""
            raise StoreError(f"{start}: {error}{advice}") from error
        except exceptions.NoCredentialsError as error:
            raise StoreError(f"{start}: no credentials were found. Set AWS_PROFILE or AWS_* keys.") from error
        except _AWAY as error:
            raise StoreError(f"{start}: {str(error).rstrip('.')}. {_NEXT_STEP}") from error
        except (exceptions.BotoCoreError, SSLError) as error:
            raise StoreError(f"{start}: {error}") from error


def _code(error: exceptions.ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def _persist(request: Callable[[], T]) -> T:
    """Tries again in the two cases that botocore leaves to its caller: a body cut short, and a 409."""
    for attempt in range(_TRIES - 1):
        try:
            return request()
        except _BROKEN_BODY:
            pass
        except exceptions.ClientError as error:
            if _code(error) != "ConditionalRequestConflict":
                raise
        time.sleep(0.1 * 2**attempt)
    return request()
