"""Encodes a conversation as nanochat does: each text separately, between special tokens."""

from collections.abc import Callable

from toktui.engine.chat.conversations import Conversation, ConversationError
from toktui.engine.tokenizer import chat

DEFAULT_MAX_TOKENS = 2048

_NO_PLACE_FOR = {"tool_calls": "tool calls", "reasoning_content": "reasoning"}


def encode(
    conversation: Conversation,
    bos: int,
    encode_text: Callable[[str], list[int]],
    special_id: Callable[[str], int],
) -> tuple[list[int], list[int]]:
    """The ids and the mask that nanochat's `render_conversation` gives."""
    remedy = "Take that out of the data, or use a tokenizer with a chat template, such as chatml."
    if conversation.tools:
        raise ConversationError("nanochat's layout has no place for tools.", remedy)
    for number, message in enumerate(conversation.messages, 1):
        for what in (what for key, what in _NO_PLACE_FOR.items() if message.get(key)):
            cause = f"nanochat's layout has no place for the {what} of message {number}."
            raise ConversationError(cause, remedy)
    ids, mask = [bos], [0]
    for text, learned, special in chat.spans(conversation.messages):
        more = [special_id(text)] if special else encode_text(text)
        ids += more
        mask += [int(learned)] * len(more)
    return ids, mask
