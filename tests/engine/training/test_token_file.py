"""`--token-file`."""

import pytest

from support.training import documents, train, write
from toktui.engine.base.errors import UsageError
from toktui.engine.recipe.keywords import make_recipe


@pytest.mark.parametrize("content", [b"zyx\n qq\n", b"\xef\xbb\xbfzyx \r\n\r\n qq\r\n \r\nzyx"])
def test_each_line_is_a_token(tmp_path, content):
    (file := tmp_path / "tokens.txt").write_bytes(content)
    recipe = make_recipe("a.txt", token="first", token_file=file)
    assert recipe == make_recipe("a.txt", token=["first", "zyx", " qq"])
    assert recipe.option_files == (file,)


def test_the_run_does_not_need_the_file(tmp_path):
    (file := tmp_path / "tokens.txt").write_text("zyzzyva\n", encoding="utf-8")
    trained = train(write(tmp_path / "a.txt", documents(9)), vocab_size=400, token_file=file)
    assert len(trained.vocabulary.encoder.encode("zyzzyva")) == 1
    assert (trained.run.recipe.token, trained.run.recipe.token_file) == (("zyzzyva",), ())


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "tokens.txt"), (b"\n \n", "is empty"), (b"\xff\xfea\0", "UTF-8")]
)
def test_a_file_without_tokens_is_refused(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "tokens.txt").write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        make_recipe("a.txt", token_file=tmp_path / "tokens.txt")
