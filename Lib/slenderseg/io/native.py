"""ITK's readers print to the process's error stream, past Python."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def captured_native_errors() -> Iterator[io.StringIO]:
    """What was printed is in the yielded buffer once the block has ended."""
    text, original = io.StringIO(), os.dup(2)
    with tempfile.TemporaryFile() as sink:
        os.dup2(sink.fileno(), 2)
        try:
            yield text
        finally:
            os.dup2(original, 2)
            os.close(original)
            sink.seek(0)
            text.write(sink.read().decode(errors="replace"))
