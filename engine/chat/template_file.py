"""The template that `--chat-template` names."""

import re
from collections.abc import Container

from toktui.engine.base.errors import ToktuiError, explain_os_error
from toktui.engine.base.files import user_path
from toktui.engine.base.lfs import refuse_lfs_pointer
from toktui.engine.recipe.checks import invalid
from toktui.engine.tokenizer import chatml

_LOOKS_SPECIAL = re.compile(r"<\|\w+\|>|<(?:start|end)_of_turn>")


def read_template(name: str) -> str:
    """The text of the ChatML template or of a Jinja file."""
    if name == chatml.NAME:
        return chatml.TEMPLATE
    path = user_path(name)
    if not path.is_file():
        raise invalid("chat_template", f"{name} is not a file.", "Give chatml, or a Jinja file.")
    refuse_lfs_pointer(path)
    try:
        template = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise explain_os_error(error, "read", path) from error
    except UnicodeDecodeError:
        raise ToktuiError(f"{path} is not UTF-8 text.", "Save the template as UTF-8.") from None
    if "messages" not in template or template.lstrip().startswith(('{"', "{\n", "{\r")):
        remedy = 'Give a file that holds only the Jinja text, which loops over "messages".'
        raise ToktuiError(f"{path} is not a chat template.", remedy)
    return template


def missing_tokens(template: str, tokens: Container[str]) -> list[str]:
    """The texts in the template that look like special tokens, but are not among `tokens`."""
    return [text for text in dict.fromkeys(_LOOKS_SPECIAL.findall(template)) if text not in tokens]
