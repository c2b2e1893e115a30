"""A request to encode, and its plan: the tokenizer, the sources' files and the delimiter."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import UsageError
from toktui.engine.base.files import user_path
from toktui.engine.base.units import listed
from toktui.engine.encoding.encoder import Encoding
from toktui.engine.encoding.index import IndexKind
from toktui.engine.encoding.layout import Layout
from toktui.engine.encoding.options import ChatSettings, EncodeOptions
from toktui.engine.passes.ray_option import check_ray
from toktui.engine.passes.reading import require_divisible
from toktui.engine.recipe.checks import invalid
from toktui.engine.recipe.options import changed_options
from toktui.engine.recipe.resources import Resources
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.sources import NO_LIMITS, Corpus, Limits, ReadOptions, resolve
from toktui.engine.sources.files.streams import Stream
from toktui.engine.sources.kinds.rows import WholeRows
from toktui.engine.sources.kinds.table import detect
from toktui.engine.tokenizer import chatml
from toktui.engine.tokenizer.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class EncodeRequest:
    tokenizer: str | Loaded | Vocabulary
    sources: Sequence[str] | Corpus
    """The text to encode. A `Corpus` has its own held-out text, and `options` then choose none."""
    out: Path | None = None
    """The output's path. Its suffix decides the default delimiter, even when only counting."""
    options: EncodeOptions = field(default_factory=EncodeOptions)
    reading: ReadOptions = field(default_factory=ReadOptions)
    limits: Limits = NO_LIMITS
    resources: Resources = field(default_factory=Resources)
    pattern: str | None = None
    """The split regex, for a tokenizer whose file does not record one."""
    force: bool = False
    resume: bool = False

    def __post_init__(self) -> None:
        self.options.index_for(self.out)  # refuses options that do not fit the suffix
        if self.options.chat:
            _check_chat(self)
        check_ray(self.resources, self.limits)
        if self.resume:
            require_divisible(self.limits, "--resume")

    @property
    def index(self) -> IndexKind | None:
        return self.options.index_for(self.out)

    @property
    def template_file(self) -> Path | None:
        name = self.options.chat_template
        return None if name is None or name == chatml.NAME else user_path(name)

    @property
    def has_held_out_text(self) -> bool:
        if isinstance(self.sources, Corpus):
            return self.sources.held_out is not None
        return bool(self.options.validation or self.options.holdout)


def _check_chat(request: EncodeRequest) -> None:
    for name in changed_options(request.limits).keys() - {"max_docs"}:
        remedy = "Limit conversations with --max-docs, and their length with --max-tokens."
        raise invalid(name, "would cut a conversation short.", remedy)
    if len(request.reading.text_column) > 1:
        raise invalid("text_column", "names the one column of messages.", "Give it once.")


@dataclass(frozen=True)
class EncodePlan:
    request: EncodeRequest
    tokenizer: Loaded
    corpus: Corpus
    layout: Layout
    encoding: Encoding


def make_plan(request: EncodeRequest, context: Context) -> EncodePlan:
    tokenizer, options, indexed = _load(request, context), request.options, bool(request.index)
    vocabulary = tokenizer.vocabulary
    layout = options.layout(request.out, vocabulary)
    delimiter = options.named_delimiter(vocabulary, indexed=indexed)
    chat = _chat_settings(request, vocabulary, context) if options.chat else None
    template = (chat.template or vocabulary.chat_template or "") if chat else ""
    corpus = _find_corpus(request, template, context)
    if options.delimiter is None and not chat:
        separator = corpus.options.text_separator
        may_stay = separator in vocabulary.specials and vocabulary.model.keeps_separators
        # The training text and the held-out text must get the same delimiter.
        texts = filter(None, [corpus, corpus.held_out])
        separated = may_stay and all(_is_separated(each, context) for each in texts)
        delimiter = options.default_delimiter(
            vocabulary, separator, indexed=indexed, separated=separated
        )
    encoding = Encoding(
        vocabulary=vocabulary,
        delimiter=delimiter,
        width=layout.width,
        skip_unknown=corpus.options.on_error == "skip",
        limits=request.limits,
        indexed=indexed,
        chat=chat,
    )
    return EncodePlan(request, tokenizer, corpus, layout, encoding)


def _chat_settings(
    request: EncodeRequest, vocabulary: Vocabulary, context: Context
) -> ChatSettings:
    # These are slow to import.
    from toktui.engine.chat.encoder import ChatEncoder
    from toktui.engine.chat.template_file import missing_tokens, read_template

    options = request.options
    template = None if options.chat_template is None else read_template(options.chat_template)
    ChatEncoder(vocabulary, template)  # raises if there is no chat template to use
    if missing := missing_tokens(template or "", vocabulary.named):
        context.warn(
            f"The tokenizer lacks the template's {listed(missing)}, so they are encoded as "
            "ordinary text, which a message can spell too. Add each with train --extend --special."
        )
    return ChatSettings(
        template=template,
        column=_as_rows(request).message_column,
        max_tokens=options.max_tokens,
        cuts=options.too_long == "cut",
        skips_bad_rows=request.reading.on_error == "skip",
    )


def _as_rows(request: EncodeRequest, template: str = "") -> WholeRows:
    return WholeRows(**vars(request.reading), template=template)


def _load(request: EncodeRequest, context: Context) -> Loaded:
    tokenizer = request.tokenizer
    if isinstance(tokenizer, str):
        context.enter("loading")
        return load_tokenizer(tokenizer, pattern=request.pattern, context=context)
    return tokenizer if isinstance(tokenizer, Loaded) else Loaded(tokenizer, label="")


def _find_corpus(request: EncodeRequest, template: str, context: Context) -> Corpus:
    corpus = request.sources
    if not isinstance(corpus, Corpus):
        corpus = resolve(
            corpus,
            _as_rows(request, template) if request.options.chat else request.reading,
            context,
            validation=request.options.validation,
            holdout=request.options.holdout,
            hold_out=False,
            limits=request.limits,
        )
    if corpus.counts:
        cause = f"{corpus.counts[0].name} holds word counts, which cannot be encoded."
        raise UsageError(cause, "Give the text that was counted.", "sources")
    return corpus


def _is_separated(corpus: Corpus, context: Context) -> bool:
    """Whether the corpus is one plain text file, in which only the separator ends documents.

    With several files, the end of each file also ends a document, and needs a delimiter too.
    """
    options = corpus.options
    if len(corpus.files) != 1:
        return False
    # Reading the start of a pipe to find its kind would use that text up.
    if not corpus.rereadable:
        return options.input_format in ("auto", "text")
    with closing(Stream(corpus.files[0], context.check, options.encoding)) as stream:
        return detect(stream, options).kind == "text"
