"""The guard for S3, through a boto3 client.

A token in an object's metadata would not do: the ETag that a conditional write compares depends on
the bytes alone. So the key holds a small pointer, whose body has the fences and the name of the
object with the data. A write uploads a new object, then replaces the pointer if it is unchanged.
"""

import json
import random
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from typing import IO, Any

from ._fencing import refusal, slot_to_fence
from ._lease import BaseLease
from ._queue import log
from .errors import FencepostError, Unsupported

__all__ = ["FencedObject", "read"]

_ALL_SLOTS = "all"
# Room for the fences of a thousand slots.
_POINTER_BYTES = 64 * 1024
_ATTEMPTS = 40
# S3's codes for an object that has changed, is being changed, or is gone.
_CONDITION_FAILED = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


@dataclass(frozen=True)
class _Pointer:
    fences: dict[str, int] = field(default_factory=dict)
    data_key: str | None = None
    etag: str | None = None


def read(s3: Any, bucket: str, key: str) -> bytes | None:
    """The data that was last written to a fenced object, or None. It needs no lease."""
    missing = None
    for _ in _attempts(key):
        data_key = _get_pointer(s3, bucket, key).data_key
        if data_key is None:
            break
        try:
            return bytes(s3.get_object(Bucket=bucket, Key=data_key)["Body"].read())
        except s3.exceptions.NoSuchKey:
            # A write may have replaced and deleted this object, so read the pointer again. If it
            # still names the same object, the data is really missing.
            if data_key == missing:
                raise
            missing = data_key
    return None


class FencedObject:
    """An object that refuses writes from stale holders.

    The constructor stores the lease's token as the fence, or raises `Stale`.
    """

    def __init__(self, s3: Any, lease: BaseLease, bucket: str, key: str) -> None:
        slot = slot_to_fence(lease)
        self._slot = _ALL_SLOTS if slot is None else str(slot)
        self._s3, self._lease, self._bucket, self._key = s3, lease, bucket, key
        for _ in _attempts(key):
            pointer = self._unless_stale(self._pointer())
            if pointer.etag is None:
                self._require_conditional_writes()
            if pointer.fences.get(self._slot) == lease.fencing_token or self._replace(pointer):
                break

    def read(self) -> bytes | None:
        """The data that was last written, or None."""
        return read(self._s3, self._bucket, self._key)

    def write(self, body: bytes | str | IO[bytes], **arguments: Any) -> None:
        """Replaces the data, or raises `Stale`. `arguments` go to `put_object`."""
        pointer = self._unless_stale(self._pointer())
        old, new = pointer.data_key, self._new_key()
        self._s3.put_object(Bucket=self._bucket, Key=new, Body=body, **arguments)
        for _ in _attempts(self._key):
            if self._replace(replace(pointer, data_key=new)):
                break
            pointer = self._pointer()
            # boto3 repeats a request whose reply was lost, and the repeat then fails its condition.
            if pointer.data_key == new:
                break
            if pointer.data_key not in (old, None) or self._is_stale(pointer):
                # Another write got in. Unless this lease is stale, this write counts as done and
                # then overwritten. It cannot be retried: it may really have been applied, and the
                # other writer may have deleted its object.
                self._delete(new)
                self._unless_stale(pointer)
                return
        if old:
            self._delete(old)

    def _pointer(self) -> _Pointer:
        return _get_pointer(self._s3, self._bucket, self._key)

    def _is_stale(self, pointer: _Pointer) -> bool:
        return any(
            fence > self._lease.fencing_token
            for slot, fence in pointer.fences.items()
            if self._slot == _ALL_SLOTS or slot in (self._slot, _ALL_SLOTS)
        )

    def _unless_stale(self, pointer: _Pointer) -> _Pointer:
        if self._is_stale(pointer):
            raise refusal(self._lease, "S3")
        self._lease._tenure.raise_if_too_late()
        return pointer

    def _replace(self, pointer: _Pointer) -> bool:
        """Stores the pointer with this lease's fence, unless it has changed since it was read."""
        fences = pointer.fences | {self._slot: self._lease.fencing_token}
        body = json.dumps({"fences": fences, "data_key": pointer.data_key})
        condition = {"IfMatch": pointer.etag} if pointer.etag else {"IfNoneMatch": "*"}
        return self._put_if(self._key, body, condition)

    def _put_if(self, key: str, body: str, condition: dict[str, str]) -> bool:
        try:
            self._s3.put_object(
                Bucket=self._bucket, Key=key, Body=body, ContentType="application/json", **condition
            )
        except self._s3.exceptions.ClientError as error:
            if error.response["Error"]["Code"] in _CONDITION_FAILED:
                return False
            raise
        return True

    def _require_conditional_writes(self) -> None:
        """Some stores that speak S3's protocol ignore the conditions, and would pass any write."""
        key = self._new_key()
        self._s3.put_object(Bucket=self._bucket, Key=key, Body="{}")
        conditions = ({"IfNoneMatch": "*"}, {"IfMatch": f'"{uuid.uuid4().hex}"'})
        ignored = any(self._put_if(key, "{}", condition) for condition in conditions)
        self._delete(key)
        if ignored:
            raise Unsupported("This store ignores conditional writes, so it cannot be fenced.")

    def _new_key(self) -> str:
        return f"{self._key}.fenced/{self._lease.fencing_token}-{uuid.uuid4().hex}"

    def _delete(self, key: str) -> None:
        # Nothing points to this object, so a failure only wastes space and must not fail the write.
        try:
            self._s3.delete_object(Bucket=self._bucket, Key=key)
        except Exception as error:
            log.warning("The unused object %r could not be deleted: %s", key, error)


def _get_pointer(s3: Any, bucket: str, key: str) -> _Pointer:
    try:
        reply = s3.get_object(Bucket=bucket, Key=key)
    except s3.exceptions.NoSuchKey:
        return _Pointer()
    with closing(reply["Body"]) as body, suppress(ValueError):
        match reply["ContentLength"] <= _POINTER_BYTES and json.loads(body.read()):
            case {"fences": dict(fences), "data_key": None | str() as data_key}:
                # A write deletes the object that the pointer names, so accept only this key's own
                # objects.
                if data_key is None or data_key.startswith(f"{key}.fenced/"):
                    return _Pointer(fences, data_key, reply["ETag"])
    raise Unsupported(f"{key!r} holds something other than its own fences. Use a new key.")


def _attempts(key: str) -> Iterator[None]:
    for attempt in range(_ATTEMPTS):
        yield
        time.sleep(random.uniform(0, min(0.005 * 2**attempt, 0.5)))
    raise FencepostError(f"Other writers changed {key!r} during each of {_ATTEMPTS} attempts.")
