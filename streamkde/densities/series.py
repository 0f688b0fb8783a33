"""The orthogonal series estimate of Cencov (1962) and Schwartz (1967), with running coefficients.

    f_i(x) = prod_j f_ij(x_j) (1 + sum over pairs j < l of g_ijl(x_j, x_l) / f_ij(x_j) f_il(x_l))
    g_ijl  = sum over k, k' of cov(b_k(x_j), b_k'(x_l)) b_k(x_j) b_k'(x_l)

f_ij is feature j's own series (coefficients.py). For two features this is the series in all
products b_k b_k'. With more, the terms are a sparse set: none joins three features, and a pair has
fewer as the pairs grow in number. Categories multiply in as in naive Bayes.
"""

from __future__ import annotations

import math

import numpy as np

from streamkde.compiled import CLASSES, NUMBERS, Array, array, compiled, flat, part, scratch
from streamkde.compiled.maths import exp, log
from streamkde.densities.base import Density, Estimate
from streamkde.densities.shared import settings
from streamkde.densities.shared.coefficients import Coefficients, lifted, share_of
from streamkde.densities.shared.forgetting import HalfLife
from streamkde.densities.shared.marginals import Marginals
from streamkde.space import Row, Space

MOST_TERMS = 128  # more would outrun the quadrature that changes a series' scale
PAIR_DEPTHS = {4: 24, 8: 8, 12: 4, 16: 3, 32: 2}  # most features: the terms of each in a pair
PAIR_GROWTH = 1.0  # a feature's terms in a pair, per cube root of the rows per class and pair
NOISE_SHARE = 0.1  # of the pairs' sampling variance, by which their sum is lifted above zero


class Series(Density):
    """A sum of orthogonal functions. It stores no rows, and suits smooth densities.

    Parameters
    ----------
    basis
        `"hermite"` or `"cosine"`. Neither needs to know the features' range.
    terms
        How many functions of each feature to use. By default the number grows with the rows.
    half_life
        Learned rows after which a row counts half. By default nothing is forgotten.

    >>> from streamkde import DensityClassifier
    >>> model = DensityClassifier(Series())
    >>> for size, label in [(1, "small"), (9, "large"), (2, "small"), (8, "large")]:
    ...     model.learn_one({"size": size}, label)
    >>> model.predict_one({"size": 7})
    'large'
    """

    def __init__(
        self, basis: str = "hermite", terms: int | None = None, half_life: float | None = None
    ) -> None:
        settings.check_choice("basis", basis, "hermite", "cosine")
        settings.check_optional_count("terms", terms)
        if terms is not None and terms > MOST_TERMS:
            raise ValueError(f"terms must be at most {MOST_TERMS}, not {terms}")
        settings.check_half_life(half_life)
        self.basis = basis
        self.terms = terms
        self.half_life = half_life

    def build(self, is_pooled: bool) -> Estimate:
        singles = Coefficients(self.basis, self.terms, self.half_life)
        return SeriesEstimate(
            is_pooled=is_pooled,
            marginals=Marginals(is_pooled, singles),
            half_life=HalfLife(self.half_life),
        )


class SeriesEstimate(Estimate):
    marginals: Marginals = part()
    half_life: HalfLife = part()
    # Sums of products of the functions' deviations, for each feature with those before it.
    products: Array = array(np.float64, CLASSES, NUMBERS, "depth", NUMBERS, "depth")
    factor: Array = scratch(array(np.float64, NUMBERS, "depth"))

    @property
    def depth(self) -> int:
        """How many functions of each feature can enter pairs."""
        fitting = [depth for most, depth in PAIR_DEPTHS.items() if self.size_of(NUMBERS) <= most]
        return min(max(fitting, default=0), self.marginals.sources.numbers.terms)

    @compiled
    def score(self, row: Row) -> None:
        space, singles, view = row.space, self.marginals.sources.numbers, self.first_view
        for label in range(space.classes):
            row.scores[view, label] = row.log_slope
        self.marginals.add_to(row, view)
        pairs = space.numbers * (space.numbers - 1) // 2
        if not (pairs and self.products.size):
            return
        rows = singles.rows_per_class(space)
        grown = int(PAIR_GROWTH * exp(log(rows / pairs) / 3))
        depth = min(singles.given_terms or grown, self.factor.shape[1])
        noise = NOISE_SHARE * pairs * depth**2 / rows
        if depth:
            for label in range(space.classes):
                row.scores[view, label] += log(
                    lifted(1 + self._sum_pairs(row, label, depth), noise)
                )

    @compiled
    def _sum_pairs(self, row: Row, label: int, depth: int) -> float:
        space, singles, stride = row.space, self.marginals.sources.numbers, self.factor.shape[1]
        factor, total = flat(self.factor), 0.0
        for number in range(space.numbers):
            weight, height = singles.weight[label, number], singles.height[label, number]
            is_used = row.active[space.number[number]] and height > 0
            unit = math.sqrt(weight) / height if is_used else 0.0
            for term in range(stride):
                value = unit * singles.basis.value[number, term]
                self.factor[number, term] = value if term < depth else 0.0
        for number in range(1, space.numbers):
            for term in range(depth):
                products, line = flat(self.products[label, number, term]), 0.0
                for index in range(number * stride):
                    line += products[index] * factor[index]
                total += line * self.factor[number, term]
        return total

    @compiled
    def learn(self, row: Row) -> None:
        decay = self.half_life.decay(row)
        self.marginals.fade(row.label, decay)
        products = flat(self.products[row.label])
        if decay < 1:
            for index in range(products.size):
                products[index] *= decay
        if products.size:
            self._learn_pairs(row)
        self.marginals.learn(row)

    @compiled
    def _learn_pairs(self, row: Row) -> None:
        """Welford's recursion, which needs the means from before this row."""
        space, singles, depth = row.space, self.marginals.sources.numbers, self.factor.shape[1]
        deviation, label = flat(self.factor), row.label
        for number in range(space.numbers):
            before = singles.weight[label, number] if row.active[space.number[number]] else 0.0
            root = math.sqrt(before * row.weight / (before + row.weight))
            for term in range(depth):
                offset = singles.basis.value[number, term] - singles.mean[label, number, term]
                own = self.factor[number, term] = root * offset
                products = flat(self.products[label, number, term])
                for index in range(number * depth):
                    products[index] += own * deviation[index]

    @compiled
    def relearn(self, row: Row) -> None:
        self.marginals.sources.numbers.evaluate(row)
        self.learn(row)

    @compiled
    def rescale(self, row: Row) -> None:
        for number in range(row.space.numbers):
            if self.marginals.sources.numbers.follow(row.space, number):
                self._project_pairs(row.space, number)
        self.marginals.rescale(row)

    @compiled
    def _project_pairs(self, space: Space, number: int) -> None:
        """Carry a feature's pairs to the scale that its own series has just taken."""
        singles = self.marginals.sources.numbers
        for label in range(space.classes):
            for other in range(space.numbers):
                for term in range(self.factor.shape[1]):
                    singles.transform(self.products[label, number, :, other, term])
                    singles.transform(self.products[label, other, term, number, :])

    def merge(self, other: SeriesEstimate, space: Space) -> None:
        mine, theirs = self.marginals.sources.numbers, other.marginals.sources.numbers
        for number in mine.differing(theirs):
            theirs.project(number, mine.center[number], mine.scale[number])
            other._project_pairs(space, number)
        if self.products.size:
            root = np.sqrt(mine.weight * share_of(theirs.weight, mine.weight))
            deviation = root[..., None] * (theirs.mean - mine.mean)[..., : self.depth]
            both_ways = other.products + other.products.transpose(0, 3, 4, 1, 2)  # renumbered
            added = both_ways + np.einsum("cjk,clm->cjklm", deviation, deviation)
            self.products += added * np.tri(self.size_of(NUMBERS), k=-1)[:, None, :, None]
        self.marginals.merge(other.marginals)
        self.half_life.restart(space.rows)
