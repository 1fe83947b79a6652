"""Encode the graph's tensors as JPEGs, with nvImageCodec or on the CPU."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import simplejpeg

from yolo_augment.common.timing import stage
from yolo_augment.render.dali.cuda import Card

ENCODER_THREADS = 4
ENCODER_BYTES_A_PIXEL = 32  # on the card, for each thread, outside DALI's pool


class EncodedPixels(NamedTuple):
    """A copy that nvImageCodec has encoded already."""

    jpeg: bytes

    def to_jpeg(self) -> bytes:
        return self.jpeg


class TensorPixels(NamedTuple):
    """A copy as the graph left it: an RGB tensor on the card, or on the CPU back end if there is none."""

    tensor: Any
    card: Card | None
    jpeg_quality: int

    def to_rgb(self) -> np.ndarray:
        with self._on_host() as rgb:
            return rgb.copy()

    def to_jpeg(self) -> bytes:
        with stage("encode"), self._on_host() as rgb:
            return simplejpeg.encode_jpeg(rgb, self.jpeg_quality, colorsubsampling="420", fastdct=False)

    @contextmanager
    def _on_host(self) -> Iterator[np.ndarray]:
        if self.card is None:
            yield np.asarray(self.tensor)
        else:
            with self.card.downloaded(self.tensor) as rgb:
                yield rgb


class NvEncoder:
    """nvJPEG on a GPU; with no device id, the same calls on nvImageCodec's CPU back end. Not thread-safe."""

    def __init__(self, device_id: int | None, jpeg_quality: int, threads: int) -> None:
        from nvidia import nvimgcodec as codec  # loads its plug-ins, which most runs have no use for

        # Only these back ends: by default, a failure on the GPU would fall back to the CPU unseen.
        kinds = codec.BackendKind
        backends = [kinds.HW_GPU_ONLY, kinds.GPU_ONLY, kinds.HYBRID_CPU_GPU]
        if device_id is None:
            device_id, backends = codec.NVIMGCODEC_DEVICE_CPU_ONLY, [kinds.CPU_ONLY]
        self._encoder = codec.Encoder(
            device_id=device_id,
            max_num_cpu_threads=max(1, min(ENCODER_THREADS, threads - 1)),  # it warns when given every core
            backends=[codec.Backend(kind) for kind in backends],
        )
        self._params = codec.EncodeParams(
            quality_type=codec.QualityType.QUALITY,  # without it, quality_value is ignored
            quality_value=jpeg_quality,
            chroma_subsampling=codec.ChromaSubsampling.CSS_420,
        )
        self._new_stream = lambda: codec.CodeStream(0, pin_memory=False)  # pinning each output costs more than it saves
        self._streams: list[Any] = []

    def encode(self, tensors: Sequence[Any]) -> list[bytes | None]:
        """Return each tensor's JPEG, or None where the encoder failed on it."""
        self._streams += [self._new_stream() for _ in range(len(tensors) - len(self._streams))]
        try:
            streams = self._encoder.encode(
                list(tensors), "jpeg", params=self._params, code_stream_s=self._streams[: len(tensors)]
            )
        except RuntimeError:
            return [None] * len(tensors)
        return [None if stream is None else bytes(stream) for stream in streams]
