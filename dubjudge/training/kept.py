"""A cache for what every epoch needs again."""

from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

# 23 hours of spectrograms, or 18 hours of the 7B model's encoded audio.
MAX_BYTES = 4 * 2**30


class Kept(Generic[Key, Value]):
    """It fills and then keeps what it has. Epochs come round, so evicting would gain nothing."""

    def __init__(self) -> None:
        self._values: dict[Key, Value] = {}
        self._size_bytes = 0

    def get(self, key: Key) -> Value | None:
        return self._values.get(key)

    def offer(self, key: Key, value: Value, size_bytes: int) -> None:
        if self._size_bytes + size_bytes <= MAX_BYTES:
            self._values[key] = value
            self._size_bytes += size_bytes
