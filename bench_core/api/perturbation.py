"""Perturbations corrupt test clips, to measure a method's robustness."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np

from bench_core.api.clip import Clip


class Perturbation(ABC):
    """A sensor fault, applied to test clips only. It must not change a clip's label."""

    #: The strength of the fault at severities 1, 2 and 3, in `unit`.
    strengths: Sequence[float]
    #: What `strengths` measures, such as "m" or "degrees".
    unit: ClassVar[str] = ""
    #: It is left out on datasets without these: "depth", or "3d" skeletons.
    needs: ClassVar[tuple[Literal["depth", "3d"], ...]] = ()
    #: False if it changes only the depth or the pixel positions. Methods that read neither then
    #: keep their clean predictions, at no cost.
    changes_skeleton: ClassVar[bool] = True
    citation: ClassVar[str] = ""

    @abstractmethod
    def apply(self, clip: Clip, strength: float, random: np.random.Generator) -> Clip:
        """Return the corrupted clip.

        Parameters
        ----------
        clip : Clip
        strength : float
            One of `strengths`. At 0 the clip must be unchanged.
        random : numpy.random.Generator
            The only source of randomness. It is seeded by the clip and the perturbation's name,
            so every method gets the same corrupted clip.
        """
