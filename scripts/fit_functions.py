"""Fits the polynomials and ratios that elementwise functions are computed with.

Usage: python scripts/fit_functions.py > lib/Base/Approximations.h
"""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import mpmath as mp

mp.mp.dps = 60
Function = Callable[[mp.mpf], mp.mpf]
Ratio = tuple[list[mp.mpf], list[mp.mpf]]
ROUNDS = 40
# It stands in for zero, at which some of the formulas divide by zero.
ZERO = mp.mpf(10) ** -22


@dataclass
class Fit:
    name: str
    formula: str
    function: Function
    low: float
    high: float
    degrees: tuple[int, int]

    def interpolate(self, nodes: list[mp.mpf]) -> Ratio:
        above, below = self.degrees
        values = [self.function(x) for x in nodes]
        rows = [
            [x**k for k in range(above + 1)] + [-y * x**k for k in range(1, below + 1)]
            for x, y in zip(nodes, values, strict=True)
        ]
        solution = list(mp.lu_solve(rows, values))
        return solution[: above + 1][::-1], [*solution[above + 1 :][::-1], mp.mpf(1)]

    def error(self, ratio: Ratio, x: mp.mpf) -> mp.mpf:
        return abs(mp.polyval(ratio[0], x) / mp.polyval(ratio[1], x) / self.function(x) - 1)

    def solve(self) -> Ratio:
        """Interpolates at `low`, and at nodes that move until the errors between them are level."""
        count = sum(self.degrees) + 1
        low = self.low + ZERO
        widths = [mp.sin(mp.pi * (k + 1) / (count + 0.7)) for k in range(count)]
        for _ in range(ROUNDS):
            scale = (self.high - low) / sum(widths)
            ends = [low + scale * sum(widths[:k]) for k in range(count + 1)]
            ratio = self.interpolate(ends[:-1])
            probes = [(a + b) / 2 for a, b in pairwise(ends[:-1])] + ends[-1:]
            errors = [self.error(ratio, x) for x in probes]
            widths = [width * error**-0.15 for width, error in zip(widths, errors, strict=True)]
        return ratio

    def declare(self) -> str:
        ratio = self.solve()
        points = [self.low + (self.high - self.low) * (k / 200) ** 2 + ZERO for k in range(201)]
        if min(mp.polyval(ratio[1], x) for x in points) < 0.5:
            raise ValueError(f"{self.name} comes near a pole; choose other degrees")
        worst = float(max(self.error(ratio, x) for x in points))
        summary = f"{self.formula}, to {worst:.0e}."
        lines = textwrap.wrap(summary, 80, initial_indent="/// ", subsequent_indent="/// ")
        lines.append(f"inline constexpr Approximation k{self.name}{{")
        lines.append(f"    {self.low}, {self.high}, {self.degrees[0]}, {self.degrees[1]},")
        numbers = ", ".join(repr(float(c)) for c in ratio[0] + ratio[1]) + "}};"
        lines += textwrap.wrap(numbers, 80, initial_indent="    {", subsequent_indent="     ")
        return "\n".join(lines)


def of_root(function: Function) -> Function:
    return lambda u: function(mp.sqrt(u))


def erfinv_ratio(w: mp.mpf) -> mp.mpf:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def erfcinv(root: mp.mpf) -> mp.mpf:
    return mp.findroot(lambda x: mp.log(mp.erfc(x)) + root**2, root)


def fits(
    name: str, formula: str, function: Function, **by_format: tuple[float, float, int, int]
) -> list[Fit]:
    """Each format gives its interval, and the degrees of its numerator and denominator."""
    return [
        Fit(name + key[1:], formula, function, low, high, (above, below))
        for key, (low, high, above, below) in by_format.items()
    ]


FITS = [
    *fits(
        "Exp",
        "(exp(x) - 1 - x) / x^2",
        lambda x: (mp.expm1(x) - x) / x**2,
        f32=(-0.35, 0.35, 4, 0),
        f64=(-0.35, 0.35, 10, 0),
    ),
    *fits("Tanh", "tanh(x) / x, by x^2", of_root(lambda x: mp.tanh(x) / x), f32=(0, 81, 4, 4)),
    *fits(
        "Sin",
        "sin(x) / x, by x^2",
        of_root(mp.sinc),
        f32=(0, 0.62, 3, 0),
        f64=(0, 0.62, 6, 0),
    ),
    *fits("Cos", "cos(x), by x^2", of_root(mp.cos), f32=(0, 0.62, 4, 0), f64=(0, 0.62, 7, 0)),
    *fits(
        "Atan",
        "atan(x) / x, by x^2",
        of_root(lambda x: mp.atan(x) / x),
        f32=(0, 1, 8, 0),
        f64=(0, 1, 6, 6),
    ),
    *fits(
        "Erf",
        "erf(x) / x, by x^2",
        of_root(lambda x: mp.erf(x) / x),
        f32=(0, 15, 5, 5),
        f64=(0, 1, 5, 4),
    ),
    *fits(
        "Erfc",
        "erfc(x) exp(x^2)",
        lambda x: mp.erfc(x) * mp.exp(x**2),
        f32=(0, 10, 4, 5),
        f64=(0, 28, 9, 10),
    ),
    *fits(
        "Erfinv",
        "erfinv(x) / x, by -log(1 - x^2)",
        erfinv_ratio,
        f32=(0, 4, 3, 3),
        f64=(0, 4, 7, 7),
    ),
    *fits(
        "Erfcinv",
        "erfcinv(x), by sqrt(-log(x))",
        erfcinv,
        f32=(2.1, 9.5, 4, 3),
        f64=(2.1, 27, 10, 9),
    ),
]

HEAD = """\
// Written by scripts/fit_functions.py. The number in a name is the width of the
// floats that it is for, and each comment gives the largest relative error.
#pragma once

#include <array>
#include <span>

namespace statelift {

/// A ratio of polynomials that is close to a function from `low` to `high`, and
/// equal to it at `low`. The highest powers come first.
struct Approximation {
  std::span<const double> numerator() const {
    return std::span(coefficients).first(numeratorDegree + 1);
  }
  std::span<const double> denominator() const {
    return std::span(coefficients)
        .subspan(numeratorDegree + 1, denominatorDegree + 1);
  }

  double low, high;
  int numeratorDegree, denominatorDegree;
  std::array<double, 25> coefficients;
};

// clang-format off"""

if __name__ == "__main__":
    tail = "// clang-format on\n\n} // namespace statelift"
    print(HEAD, *(fit.declare() for fit in FITS), tail, sep="\n\n")
