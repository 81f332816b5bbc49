"""A lock between processes and threads, which the system releases if its holder is killed."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from symfactor.errors import RunError


@contextmanager
def holding(file: Path, *, refusal: str | None = None) -> Iterator[None]:
    """Lock the file, making its folder if need be. Wait for another holder, or raise the `refusal` if there is one."""
    # Slow to import, and only writers need it.
    from filelock import FileLock, Timeout

    with ExitStack() as stack:
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(file, blocking=refusal is None))
        except Timeout:
            raise RunError(refusal) from None
        except OSError as error:
            raise RunError(f"Cannot write to {file}: {error.strerror}. Choose another folder.") from None
        try:
            yield
        finally:
            # This is safe only before the release: a waiter that then locks the deleted file sees so, and tries again.
            # Windows refuses, and there filelock deletes the file itself.
            with suppress(OSError):
                file.unlink()
