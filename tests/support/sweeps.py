"""Long lists of cases, of which `make test` runs a sample and `.ci/run` runs all."""

import pytest


def sweep(cases, *, quick):
    """The cases of one parameter. All but the first `quick` are marked `slow`."""
    cases = list(cases)
    return [*cases[:quick], *(pytest.param(case, marks=pytest.mark.slow) for case in cases[quick:])]
