"""Finds unreachable tokens, which are in the vocabulary but which encoding never produces."""

from toktui.engine.tokenizer.inspection import Inspector, is_partial
from toktui.engine.tokenizer.vocabulary import Vocabulary


def count_unreachable(vocabulary: Vocabulary) -> int | None:
    """How many of the learned tokens are unreachable. None if the model is not BPE."""
    if not vocabulary.model.is_bpe:
        return None
    learned = Inspector(vocabulary).learned_ids
    return sum(is_unreachable(vocabulary, token_id) for token_id in learned)


def is_unreachable(vocabulary: Vocabulary, token_id: int) -> bool:
    """Whether the token's own text encodes to other tokens, both alone and within a phrase.

    A token that holds only part of a character is assumed to be reachable.
    """
    data = vocabulary.token_bytes(token_id)
    if is_partial(data):
        return False
    text, encoder = data.decode(), vocabulary.encoder
    try:
        if encoder.encode(text) == [token_id]:
            return False
        # Some tokens appear only beside other text. One that spans words, such as ", and", does so
        # inside a phrase. And if a space is put before each text, a token with no leading space
        # cannot come first.
        phrases = (text, f"a{text}", f"a{text}a")
        is_one_word = vocabulary.stages.steps == () or any(
            len(vocabulary.splitter.split(phrase)) == 1 for phrase in phrases
        )
        return not (is_one_word and encoder.encode_word(data) == [token_id])
    except ValueError:  # the pattern or the alphabet cannot take the text
        return True
