"""The sampling options."""

from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, Self


def check_whole_number(name: str, value: Any, least: int, most: int = 10**9) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ValueError(
            f"`{name}` must be a whole number from {least} to {most:,}, got {value!r}."
        )


@dataclass(frozen=True)
class Settings:
    """The options that decide the draws, with NumPyro's meanings where it has them."""

    num_warmup: int
    num_samples: int
    num_chains: int
    thinning: int
    seed: int
    float32: bool = False

    def __post_init__(self) -> None:
        for option in fields(self)[:-1]:
            value = getattr(self, option.name)
            least = 0 if option.name in ("num_warmup", "seed") else 1
            most = 2**63 - 1 if option.name == "seed" else 10**9
            check_whole_number(option.name, value, least, most)
            object.__setattr__(self, option.name, int(value))
        if self.num_samples < self.thinning:
            raise ValueError(
                f"`thinning` ({self.thinning}) leaves none of `num_samples` ({self.num_samples})."
            )

    @property
    def num_draws(self) -> int:
        return self.num_samples // self.thinning

    @property
    def num_iterations(self) -> int:
        return self.num_warmup + self.num_samples

    @property
    def num_discarded(self) -> int:
        """Like NumPyro, thinning leaves out its remainder at the start."""
        return self.num_warmup + self.num_samples % self.thinning

    def draws_after(self, iterations: int) -> int:
        return max(0, iterations - self.num_discarded) // self.thinning

    def cut_at(self, iterations: int) -> Self:
        """Those of the same run stopped early, if it has any draws by then."""
        if not self.draws_after(iterations):
            return self
        return replace(self, num_samples=iterations - self.num_warmup)
