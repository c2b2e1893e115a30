"""The arithmetic under the widgets, and the widgets that must bear any data."""

import math
from itertools import pairwise, product
from random import Random

import pytest
from textual.content import Content

from support.app import open_app
from toktui.tui.curves import FREQUENCY, MERGE_NUMBER, frequency_curve
from toktui.tui.dialogs.mixture import shifted, whole_percents
from toktui.tui.widgets.axis import Axis
from toktui.tui.widgets.canvas import Canvas
from toktui.tui.widgets.columns import Column, fit, share_out
from toktui.tui.widgets.plot import Chart, Curve, Plot
from toktui.tui.widgets.table import Table


def numbers(random, lowest, highest, count):
    """Of every magnitude between two powers of ten. Some are round, and so some are equal."""
    draws = random.choices([random.randint, random.uniform], k=count)
    return [10.0 ** draw(lowest, highest) for draw in draws]


@pytest.mark.parametrize(("braille", "rows"), [(True, ["⠳⣄"]), (False, ["▀▄"])])
def test_a_diagonal(braille, rows):
    canvas = Canvas(2, 1, braille=braille)
    canvas.curve([(0, 0), (canvas.width - 1, canvas.height - 1)], "")
    assert [canvas.row(0).plain] == rows


def test_a_narrow_range_on_a_log_axis_has_round_ticks():
    ticks = Axis(str, log=True).over([44.3e6, 48.2e6], 6, 2).ticks
    assert list(ticks.values()) == [44e6, 46e6, 48e6]


def test_ticks_are_round():
    assert FREQUENCY.over([3, 40_000], 15, 3).ticks == {2: 10, 5: 100, 8: 1e3, 11: 1e4, 14: 1e5}
    assert Axis(str, from_zero=True).over([1, 230], 6, 2).ticks == {0: 0, 2: 100, 4: 200}


@pytest.mark.parametrize("log", [False, True])
def test_ticks_are_evenly_spaced_and_values_lie_on_the_axis(log):
    random = Random(0)
    for cells, count in product(range(2, 91), (1, 2, 8)):
        values = numbers(random, -3, 13, count)
        scale = Axis(str, log=log).over(values, cells, 2)
        assert len({after - before for before, after in pairwise(scale.ticks)}) == 1
        for at, tick in scale.ticks.items():
            assert scale.cell(tick) == pytest.approx(at, abs=0.01)
        assert all(-0.01 <= scale.cell(value) <= cells - 0.99 for value in values)


def test_a_long_curve_is_thinned_but_keeps_its_ends():
    points = frequency_curve(range(200_000, 0, -1)).points
    assert (points[0], points[-1]) == ((1, 200_000), (200_000, 1))
    assert len(points) < 200


def test_a_cell_takes_exactly_its_width():
    random = Random(0)
    for length, width, right in product(range(14), range(1, 13), (False, True)):
        text = "".join(random.choices("a 漢😀é", k=length))
        assert fit(Content(text), width, right=right).cell_length == width


def test_columns_give_way_in_order():
    columns = [Column("", 10, grow=1), Column("", 5, optional=2), Column("", 5, optional=1)]
    assert share_out(columns, 30) == {0: 16, 1: 5, 2: 5}
    assert share_out(columns, 20) == {0: 13, 2: 5}
    assert share_out(columns, 8) == {0: 8}


def test_shares_stay_whole_positive_and_complete():
    random = Random(0)
    for count in [*range(2, 17)] * 10:
        shares = whole_percents(numbers(random, -6, 0, count))
        for points in [5, *random.choices([-5, 5], k=20)]:
            shares = shifted(shares, 0, points)
            assert sum(shares) == 100
            assert min(shares) >= 1


async def test_a_plot_bears_empty_flat_and_infinite_data():
    async with open_app(size=(80, 40)) as user:
        await user.page.mount(plot := Plot("Odd", MERGE_NUMBER, FREQUENCY, empty="Bare", id="odd"))
        plot.show(Chart([Curve([(0, 0), (1, math.inf), (math.nan, 1), (-1, 1)])]))
        await user.see("Bare")
        plot.show(Chart([Curve([(5, 5), (5, 5)])], marked=(5, 5)))
        await user.until(lambda: "●" in plot.render().plain)


async def test_a_table_of_200_000_rows_makes_only_those_in_view():
    made = set()
    table = Table([Column("N", 8)], lambda n: made.add(n) or [str(n)])
    async with open_app() as user:
        await user.page.mount(table)
        table.show(range(200_000))
        table.focus()
        await user.press("end")
        await user.see("199999")
    assert len(made) < 40
