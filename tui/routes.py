"""The three tasks that the Start screen offers. A route is the screens that Enter leads through."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Route:
    title: str
    about: str
    screens: tuple[str, ...]
    data_prompt: str
    """The sentence with which the Data screen asks for text on this route."""

    def after(self, screen: str) -> str | None:
        following = dict(zip(self.screens, self.screens[1:], strict=False))
        return following.get(screen)


_TRAINING = ("Data", "Tune", "Train", "Evaluate", "Export")

TRAIN = Route(
    "Train a tokenizer",
    "on your own text, or on a sample",
    _TRAINING,
    "Choose the text to train on.",
)
ADD_LANGUAGE = Route(
    "Add a language to a model",
    "new tokens, after all of its own",
    _TRAINING,
    "Choose text in the language to add.",
)
AUDIT = Route(
    "Audit a tokenizer",
    "find the tokens that it wastes",
    ("Data", "Audit"),
    "Choose the text to look for wasted tokens in.",
)
ROUTES = (TRAIN, ADD_LANGUAGE, AUDIT)
