"""Blobs, in a folder or an S3 bucket. Every key is made of hashes, and starts with the user's key."""

import base64
import hashlib
import os
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from stat import S_ISREG
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from ..schemas.errors import BlobRefused, Outage
from ..schemas.events import Attachment, Event
from ..schemas.ids import User
from ..schemas.settings import Settings
from .guard import Guard

_guard = Guard("blobs", BotoCoreError, ClientError)
_OWN_FOLDER = ".memstream/"  # for what belongs to no user


def blob_name(event_key: str, data_sha256: str) -> str:
    """With the content in the name, an event that reuses an id cannot overwrite the first one's bytes."""
    return f"{event_key}-{data_sha256[:32]}"


def event_key_of(key: str) -> str:
    return key.rpartition("/")[2].partition("-")[0]


def payload_key(user: User, name: str) -> str:
    return f"{user.key}/payloads/{name}"


def identity_key(store_id: str) -> str:
    return f"{_OWN_FOLDER}store-{store_id}"


def archive_folder(user: User) -> str:
    return f"{user.key}/archive/"


def archive_key(user: User, subject_id: str, name: str) -> str:
    return f"{archive_folder(user)}{subject_id}/{name}"


class Blobs(ABC):
    def __init__(self, probe_seconds: float) -> None:
        self._probe_seconds = probe_seconds
        self._probe_key = f"{_OWN_FOLDER}probe-{uuid.uuid4().hex}"
        self._writable_until = 0.0

    async def prepare(self) -> None:
        await _guard.in_thread(self._prepare)

    async def check_server(self) -> None:
        """This writes nothing."""
        await _guard.in_thread(self._ping)

    async def ping(self) -> None:
        """Write and delete a blob, since a store that is full or read-only still answers."""
        if time.monotonic() >= self._writable_until:
            await self.put(self._probe_key, b"probe")
            await self.delete([self._probe_key])
            self._writable_until = time.monotonic() + self._probe_seconds

    async def put(self, key: str, data: bytes, mime_type: str | None = None) -> None:
        """The blob is whole and durable on return."""
        await self._write(self._put, key, data, mime_type)

    async def _write(self, change: Callable[..., None], *arguments: object) -> None:
        try:
            await _guard.in_thread(change, *arguments)
        except Outage as outage:
            self._writable_until = 0
            raise BlobRefused(outage.cause) from outage

    async def get(self, key: str) -> bytes | None:
        return await _guard.in_thread(self._get, key)

    async def exists(self, key: str) -> bool:
        return await self.size(key) is not None

    async def size(self, key: str) -> int | None:
        return await _guard.in_thread(self._size, key)

    async def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            await self._write(self._delete, key)

    async def under(self, prefix: str) -> dict[str, datetime]:
        """The keys in a folder, at any depth, with the time that each was written."""
        return await _guard.in_thread(self._under, prefix)

    @abstractmethod
    def uri(self, key: str) -> str: ...
    @abstractmethod
    def _prepare(self) -> None: ...
    @abstractmethod
    def _ping(self) -> None: ...
    @abstractmethod
    def _put(self, key: str, data: bytes, mime_type: str | None) -> None: ...
    @abstractmethod
    def _get(self, key: str) -> bytes | None: ...
    @abstractmethod
    def _size(self, key: str) -> int | None: ...
    @abstractmethod
    def _delete(self, key: str) -> None: ...
    @abstractmethod
    def _under(self, prefix: str) -> dict[str, datetime]: ...


def open_blobs(settings: Settings) -> Blobs:
    return Bucket(settings) if settings.blob_bucket else Folder(settings.blob_dir)


def places_of(event: Event, name: str) -> tuple[str, str]:
    """Return where intake put a blob, and where archiving moves it. A reader must look in that order."""
    return payload_key(event.user, name), archive_key(event.user, event.chain_id or event.segment_id or "", name)


def only_copies(events: Iterable[Event], stored: Collection[str]) -> set[str]:
    """Return the keys of blobs that an event needs and that lie elsewhere, as after a restore of MongoDB alone."""
    needed = {name for e in events for name in e.blob_names if not any(place in stored for place in places_of(e, name))}
    return {key for key in stored if key.rpartition("/")[2] in needed}


async def read_attachment(blobs: Blobs, event: Event, attachment: Attachment) -> bytes | None:
    uploaded, archived = places_of(event, attachment.blob_name or "")
    return await blobs.get(uploaded) or await blobs.get(archived)


async def read_payload(blobs: Blobs, event: Event) -> bytes | None:
    payload = next((attachment for attachment in event.attachments if attachment.kind == "payload"), None)
    return await read_attachment(blobs, event, payload) if payload else None


async def read_whole_text(blobs: Blobs, event: Event) -> str:
    """An event holds only the start of a very long text."""
    for attachment in event.attachments:
        if attachment.kind == "text" and (data := await read_attachment(blobs, event, attachment)):
            return data.decode()
    return event.text


class Folder(Blobs):
    def __init__(self, root: Path) -> None:
        super().__init__(probe_seconds=0)
        self._root = root.expanduser().resolve()

    def uri(self, key: str) -> str:
        return (self._root / key).as_uri()

    def _prepare(self) -> None:
        self._root.mkdir(parents=True, exist_ok=True)

    def _ping(self) -> None:
        self._root.stat()

    def _put(self, key: str, data: bytes, mime_type: str | None) -> None:
        path = self._root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid.uuid4().hex}")
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def _get(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self._root / key).read_bytes()
        return None

    def _size(self, key: str) -> int | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return (self._root / key).stat().st_size
        return None

    def _delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def _under(self, prefix: str) -> dict[str, datetime]:
        times = {}
        for path in (self._root / prefix).rglob("*"):
            with suppress(FileNotFoundError):  # a draft or a probe, which another process has just removed
                if S_ISREG((status := path.stat()).st_mode):
                    times[path.relative_to(self._root).as_posix()] = datetime.fromtimestamp(status.st_mtime, UTC)
        return times


class Bucket(Blobs):
    def __init__(self, settings: Settings) -> None:
        import boto3
        from botocore.config import Config

        super().__init__(probe_seconds=15)  # a cloud charges for each write
        self._bucket = settings.blob_bucket
        self._region = settings.blob_region
        self._s3: Any = boto3.client(
            "s3",
            endpoint_url=settings.blob_endpoint or None,
            region_name=settings.blob_region,
            aws_access_key_id=settings.blob_access_key or None,
            aws_secret_access_key=settings.blob_secret_key or None,
            verify=str(settings.blob_ca_file) if settings.blob_ca_file else None,
            config=Config(
                s3={"addressing_style": "path" if settings.blob_endpoint else "auto"},
                connect_timeout=3,
                read_timeout=settings.store_timeout_seconds,
                retries={"total_max_attempts": 2},  # the batch loop does the waiting
                # By default boto3 adds a CRC to each upload, which GCS and older MinIO refuse.
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
            ),
        )

    def uri(self, key: str) -> str:
        return f"s3://{self._bucket}/{key}"

    def _prepare(self) -> None:
        if _unless_missing(self._s3.head_bucket, Bucket=self._bucket) is None:
            # S3 refuses a constraint that names its default region.
            where = {"CreateBucketConfiguration": {"LocationConstraint": self._region}}
            self._s3.create_bucket(Bucket=self._bucket, **({} if self._region == "us-east-1" else where))

    def _ping(self) -> None:
        self._s3.head_bucket(Bucket=self._bucket)

    def _put(self, key: str, data: bytes, mime_type: str | None) -> None:
        # The type is a producer's text, and a header that S3 refuses would look like an outage.
        usable = mime_type and mime_type.isascii() and mime_type.isprintable() and mime_type == mime_type.strip()
        content_type = mime_type if usable else "application/octet-stream"
        md5 = base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()  # which every S3 checks
        self._s3.put_object(Bucket=self._bucket, Key=key, Body=data, ContentType=content_type, ContentMD5=md5)

    def _get(self, key: str) -> bytes | None:
        found = _unless_missing(self._s3.get_object, Bucket=self._bucket, Key=key)
        return found and found["Body"].read()

    def _size(self, key: str) -> int | None:
        found = _unless_missing(self._s3.head_object, Bucket=self._bucket, Key=key)
        return found and found["ContentLength"]

    def _delete(self, key: str) -> None:
        self._s3.delete_object(Bucket=self._bucket, Key=key)

    def _under(self, prefix: str) -> dict[str, datetime]:
        pages = self._s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix)
        return {item["Key"]: item["LastModified"] for page in pages for item in page.get("Contents", ())}


def _unless_missing(call: Any, **arguments: str) -> Any:
    try:
        return call(**arguments)
    except ClientError as error:
        if error.response.get("Error", {}).get("Code") in ("404", "NoSuchKey"):
            return None
        raise
