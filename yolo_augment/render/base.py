"""What the two renderers have in common."""

from collections.abc import Generator, Sequence
from typing import NamedTuple, Protocol

from yolo_augment.images.decode import SourceImage
from yolo_augment.plan import Plan


class RenderRequest(NamedTuple):
    """Copies to render from one source."""

    name: str
    image: SourceImage
    plans: dict[int, Plan]  # by the output's number


class Pixels(Protocol):
    """A rendered image, in whatever form its renderer keeps."""

    def to_jpeg(self) -> bytes: ...


class Rendered(NamedTuple):
    name: str  # the source's
    number: int
    pixels: Pixels


class Renderer(Protocol):
    def render(self, requests: Sequence[RenderRequest]) -> Generator[list[Rendered], None, None]:
        """Yield the copies a few at a time. Their memory is counted as free once the next few are asked for."""
        ...
