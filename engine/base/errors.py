"""The errors that users see. Each says what went wrong, where, and what to do about it."""

import errno
from os import PathLike


class ToktuiError(Exception):
    """A failure that is not a bug. Front ends show it without a traceback."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class UsageError(ToktuiError, ValueError):
    """An option has an invalid value. `field` is the option's keyword, so a form can mark it."""

    after_flag = ""
    """`cause` without its leading `--flag`, so that a form can put the field's label there."""

    def __init__(self, cause: str, remedy: str = "", field: str = "") -> None:
        super().__init__(cause, remedy)
        self.field = field


class AlreadyExistsError(ToktuiError):
    """An output is there already, and replacing it was not asked for."""

    def __init__(self, cause: str, remedy: str = "Choose another, or pass --force.") -> None:
        super().__init__(cause, remedy)


class Cancelled(ToktuiError):
    """The job was stopped on request."""

    def __init__(self, cause: str = "Cancelled.", remedy: str = "") -> None:
        super().__init__(cause, remedy)


_REMEDIES = {
    errno.ENOSPC: "Free some space, or choose another disk.",
    errno.EDQUOT: "Free some space, or choose another disk.",
    errno.EFBIG: "Raise the limit on file sizes, or choose another disk.",
    errno.EACCES: "Change its permissions, or choose another path.",
    errno.EPERM: "Change its permissions, or choose another path.",
    errno.EROFS: "Choose a path on a writable disk.",
}


def explain_os_error(error: OSError, action: str, path: str | PathLike[str]) -> ToktuiError:
    """Turn a failure to `action` ("read", "write") a file into an error for users."""
    remedy = _REMEDIES.get(error.errno or 0, "Check the path.")
    return ToktuiError(f"Cannot {action} {path}: {error.strerror or error}.", remedy)
