"""Features turn a clip into numbers; augmentations turn it into further training clips."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from bench_core.api.clip import Clip
from bench_core.api.layout import Layout


class Feature(ABC):
    """A stateless part, `describe`, and an optional fitted part, `encoder`.

    Options are the constructor's arguments, so most features are dataclasses. Annotate one as
    `Annotated[int, pydantic.Field(gt=0, description="...")]` to give it bounds and help. An option
    `person_count` left at None is set to 2 on a dataset of interactions, and otherwise to 1.
    """

    #: What a clip must have beyond a skeleton: "depth", and "3d" to refuse 2D skeletons.
    needs: ClassVar[tuple[Literal["depth", "3d"], ...]] = ()
    #: What learners receive for a clip, after the encoder: one vector, or (frames, values).
    yields: ClassVar[Literal["vector", "sequence"]] = "vector"
    #: The label of this feature's columns in the default layout.
    modality: ClassVar[str] = "skeleton"
    #: Options that `describe` never reads. Changing one keeps the cached descriptors.
    encoder_options: ClassVar[tuple[str, ...]] = ()
    citation: ClassVar[str] = ""

    @abstractmethod
    def describe(self, clip: Clip) -> np.ndarray:
        """Return the clip's descriptor: deterministic, and finite even for a single frame.

        It is computed once and cached for every split and method. It may have any shape and
        numeric type if `encoder` turns it into what `yields` declares. Raise `InputError` if
        the feature cannot describe this kind of skeleton.
        """

    def encoder(self) -> Any:
        """Return a new scikit-learn transformer (a codebook, PCA, scaling), or None.

        It is fitted on the training clips' descriptors, without labels, and any `random_state`
        left at None gets the run's seed. 1D descriptors arrive as one matrix, and others as a
        sequence of read-only arrays that load on access.
        """
        return None

    def layout(self, joints: Sequence[str], columns: int) -> Layout:
        """Return the part and modality of each encoded column. Name a part after its joint."""
        return Layout.blocks(["body"], columns, self.modality)

    def describe_prefixes(self, clip: Clip, lengths: Sequence[int]) -> list[np.ndarray]:
        """Return `describe` of each prefix. Override it only to share work between them."""
        return [self.describe(clip.cut(length)) for length in lengths]

    def follow(self) -> Callable[[Clip], np.ndarray]:
        """Return `describe` for a stream. Override it only to reuse work between calls.

        The function is called on a sliding window, each time with one new frame at its end.
        """
        return self.describe


class Augmentation(ABC):
    """Makes one more training clip from each original. Test clips are never augmented."""

    #: The fraction of the action in the variant, which learners receive as `progress`.
    progress: float = 1.0
    citation: ClassVar[str] = ""

    @abstractmethod
    def apply(self, clip: Clip) -> Clip:
        """Return a deterministic variant of the clip with the same label and joint order."""
