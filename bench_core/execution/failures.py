"""How a task can fail, in a form that crosses process boundaries."""

import errno
import traceback
from dataclasses import dataclass
from enum import Enum, auto

from bench_core.errors import CorruptCacheError, InapplicableMethodError, InputError
from bench_core.storage.cache import CacheWriteError

_DISK_FULL_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}


class FailureCategory(Enum):
    EXCEPTION = auto()
    INPUT = auto()
    INAPPLICABLE = auto()
    CACHE_WRITE = auto()
    CORRUPT_CACHE = auto()
    TIMEOUT = auto()
    CRASH = auto()


# A subclass comes before its base class.
_EXCEPTION_CLASSES: dict[FailureCategory, type[Exception]] = {
    FailureCategory.INAPPLICABLE: InapplicableMethodError,
    FailureCategory.INPUT: InputError,
    FailureCategory.CACHE_WRITE: CacheWriteError,
    FailureCategory.CORRUPT_CACHE: CorruptCacheError,
}


class TaskError(RuntimeError):
    """A task raised an unexpected exception, crashed or timed out."""


@dataclass(frozen=True)
class TaskFailure:
    message: str
    traceback: str
    category: FailureCategory = FailureCategory.EXCEPTION

    @classmethod
    def from_exception(cls, error: BaseException) -> TaskFailure:
        text = "".join(traceback.format_exception(error))
        if isinstance(error, OSError) and error.errno in _DISK_FULL_ERRORS:  # as in numba's cache
            error = CacheWriteError.from_os_error(error, error.filename or "the disk")
        for category, exception_class in _EXCEPTION_CLASSES.items():
            if isinstance(error, exception_class):
                return cls(str(error), text, category)
        return cls(f"{type(error).__name__}: {error}", text)

    def to_exception(self) -> Exception:
        """Return the category's own exception with the message, or else a `TaskError`."""
        if self.category in _EXCEPTION_CLASSES:
            return _EXCEPTION_CLASSES[self.category](self.message)
        return TaskError(str(self))

    def __str__(self) -> str:
        return f"{self.message}\n\n{self.traceback}"
