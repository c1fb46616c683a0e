"""A file that remembers whether its file system failed: pyarrow raises OSError for that and for damage alike."""

import os

import pyarrow as pa


class Watched:
    closed = False

    def __init__(self, file: pa.NativeFile) -> None:
        self._file = file
        self._size: int = file.size()
        self._position = 0
        self.failure: OSError | None = None

    def read(self, size: int = -1) -> bytes:
        left = self._size - self._position
        size = left if size < 0 else min(size, left)
        if size <= 0 or self._position < 0:  # A damaged footer may point outside the file.
            return b""
        try:
            data: bytes = self._file.read_at(size, self._position)
        except OSError as error:
            self.failure = error
            raise
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> None:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]

    def tell(self) -> int:
        return self._position

    def close(self) -> None:
        self.closed = True
