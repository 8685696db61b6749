"""Failure rates, with how far their counts can be trusted."""

from math import sqrt
from typing import NamedTuple

_Z = 1.96


class Rate(NamedTuple):
    failures: int = 0
    decided: int = 0

    def plus(self, failures: int, passes: int) -> "Rate":
        return Rate(self.failures + failures, self.decided + failures + passes)

    @property
    def share(self) -> float:
        return self.failures / self.decided if self.decided else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        n, p = self.decided, self.share
        if not n:
            return 0.0, 1.0
        middle, spread = p + _Z**2 / (2 * n), _Z * sqrt(p * (1 - p) / n + _Z**2 / (4 * n**2))
        return max(0.0, (middle - spread) / (1 + _Z**2 / n)), min(1.0, (middle + spread) / (1 + _Z**2 / n))

    @property
    def counts(self) -> str:
        return f"{self.failures:,} of {self.decided:,}"

    @property
    def likely(self) -> str:
        return " to ".join(map(percent, self.interval))


def percent(share: float) -> str:
    """Only none reads as 0%, and only all as 100%."""
    if 1e-9 < share < 0.001 or 0.999 < share < 1 - 1e-9:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share * 100:.1f}".removesuffix(".0") + "%"
