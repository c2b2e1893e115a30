"""Handles the `--ray` option, so that the code for Ray is imported only if that option is given."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from toktui.engine.base.context import Context
from toktui.engine.recipe.resources import Resources
from toktui.engine.sources import Corpus, Limits

if TYPE_CHECKING:
    from toktui.engine.passes.cluster import Cluster


def check_ray(resources: Resources, limits: Limits) -> None:
    """Refuse, before any work, a `--ray` that cannot be carried out."""
    if resources.ray:
        from toktui.engine.passes.cluster import check_request

        check_request(resources.ray, limits)


@contextmanager
def cluster_if_asked(
    resources: Resources, corpora: Sequence[Corpus], context: Context
) -> Iterator["Cluster | None"]:
    """Yield a connection to Ray, or None without `--ray` or if there is no text to read.

    There is no text if every source is a file of saved word counts.
    """
    if not (resources.ray and any(corpus.files for corpus in corpora)):
        yield None
        return
    from toktui.engine.passes.cluster import connect, for_workers

    for corpus in corpora:
        for_workers(corpus)  # refuses a pipe before Ray starts
    with connect(resources.ray, context, resources.threads) as cluster:
        yield cluster
