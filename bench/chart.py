"""Draws the ratios as SVG: bars that start from a tie, on a log scale."""

import math
from collections.abc import Iterator
from html import escape

from report import Result, rounded

# The background is the reader's, so each colour has contrast with both white and near black.
INK, CALL, COLD = "#78818c", "#2f81f7", "#d4761a"

WIDTH, LEFT, RIGHT = 800, 240, 50
TOP, BOTTOM = 64, 32
ROW, BAR = 38, 13
LABEL_GAP = 6


class Axis:
    """Runs from tick to tick, over all the ratios and over 1."""

    def __init__(self, ratios: list[float]) -> None:
        # A bar that points left needs room for its label before the titles.
        low, high = min([1, *(r / 2 for r in ratios if r < 1)]), max([2, *ratios])
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        ticks = [step * 10.0**power for power in powers for step in (1, 2, 5)]
        self._low = max(tick for tick in ticks if tick <= low)
        self._high = min(tick for tick in ticks if tick >= high)
        self.ticks = [tick for tick in ticks if self._low <= tick <= self._high]

    def x(self, ratio: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * math.log(ratio / self._low, self._high / self._low)


def text(x: float, y: float, words: str, anchor: str = "start", fill: str = INK) -> str:
    """`y` is the middle of the line."""
    place = f'x="{x:.1f}" y="{y + 4.5:.1f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{fill}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, fill: str, opacity: float = 1) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    return f'<rect {place} fill="{fill}" fill-opacity="{opacity}"/>'


def legend() -> Iterator[str]:
    yield text(LEFT, 14, "The fastest peer's time over statelift's. Further right is better.")
    for x, fill, meaning in [(LEFT, CALL, "Call"), (LEFT + 70, COLD, "Cold start")]:
        yield box(x, 40 - BAR / 2, BAR, BAR, fill)
        yield text(x + BAR + LABEL_GAP, 40, meaning)


def grid(axis: Axis, height: float) -> Iterator[str]:
    for tick in axis.ticks:
        yield box(axis.x(tick) - 0.5, TOP, 1, height, INK, 1 if tick == 1 else 0.2)
        yield text(axis.x(tick), TOP + height + 14, f"{tick:g}\N{MULTIPLICATION SIGN}", "middle")


def bar(axis: Axis, y: float, ratio: float | None, fill: str) -> Iterator[str]:
    if ratio is None:
        return
    tie, end = axis.x(1), axis.x(ratio)
    yield box(min(tie, end), y - BAR / 2, abs(end - tie), BAR, fill)
    gap, anchor = (LABEL_GAP, "start") if ratio >= 1 else (-LABEL_GAP, "end")
    yield text(end + gap, y, rounded(ratio), anchor, fill)


def chart(results: list[Result]) -> str:
    axis = Axis([ratio for r in results for ratio in (r.call_ratio, r.cold_ratio) if ratio])
    height = ROW * len(results)
    parts = [*legend(), *grid(axis, height)]
    for row, result in enumerate(results):
        y = TOP + ROW * (row + 0.5)
        parts.append(text(LEFT - 2 * LABEL_GAP, y, result.title, "end"))
        parts += bar(axis, y - (BAR + 1) / 2, result.call_ratio, CALL)
        parts += bar(axis, y + (BAR + 1) / 2, result.cold_ratio, COLD)
    size = f'width="{WIDTH}" viewBox="0 0 {WIDTH} {TOP + height + BOTTOM}"'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([svg, *parts, "</svg>\n"])
