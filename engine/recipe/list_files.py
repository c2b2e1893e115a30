"""Files that give an option's values, one a line: `--token-file` and `--forbid @FILE`."""

from toktui.engine.base.errors import UsageError, explain_os_error
from toktui.engine.base.files import user_path
from toktui.engine.base.lfs import refuse_lfs_pointer


def read_lines(name: str, *, remedy_if_unreadable: str) -> list[str]:
    """The lines that are not blank. Leading spaces stay, as tokens have them; trailing ones go."""
    refuse_lfs_pointer(user_path(name))
    try:
        text = user_path(name).read_text(encoding="utf-8-sig")
    except OSError as error:
        cause = explain_os_error(error, "read", name).cause
        raise UsageError(cause, remedy_if_unreadable) from error
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8 text.", "Save it as UTF-8.") from None
    return [line.rstrip() for line in text.split("\n") if line.strip()]
