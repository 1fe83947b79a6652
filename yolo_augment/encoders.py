"""JPEG encoding of the DALI graph's tensors, on the CPU or with nvImageCodec."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import simplejpeg


def to_array(tensor: Any) -> np.ndarray:
    return np.asarray(tensor.as_cpu())


def encode_on_cpu(tensor: Any, quality: int) -> bytes:
    return simplejpeg.encode_jpeg(to_array(tensor), quality, colorsubsampling="420", fastdct=False)


class NvEncoder:
    """nvJPEG on the GPU; without one, the same calls on nvImageCodec's CPU back end. Not thread-safe."""

    def __init__(self, gpu: bool, quality: int, threads: int) -> None:
        from nvidia import nvimgcodec as codec  # loads its plug-ins, which most runs have no use for

        # Only these back ends: by default, a failure on the GPU would fall back to the CPU unseen.
        kinds = codec.BackendKind
        backends = (kinds.HW_GPU_ONLY, kinds.GPU_ONLY, kinds.HYBRID_CPU_GPU) if gpu else (kinds.CPU_ONLY,)
        self._encoder = codec.Encoder(
            device_id=0 if gpu else codec.NVIMGCODEC_DEVICE_CPU_ONLY,
            max_num_cpu_threads=max(1, threads - 1),  # it warns when given every core
            backends=[codec.Backend(kind) for kind in backends],
        )
        self._params = codec.EncodeParams(
            quality_type=codec.QualityType.QUALITY,  # without it, quality_value is ignored
            quality_value=quality,
            chroma_subsampling=codec.ChromaSubsampling.CSS_420,
        )
        self._new_stream = lambda: codec.CodeStream(0, pin_memory=False)  # pinning each output costs more than it saves
        self._streams: list[Any] = []

    def encode(self, tensors: Sequence[Any]) -> list[bytes | None]:
        """None stands for an image that failed."""
        self._streams += [self._new_stream() for _ in range(len(tensors) - len(self._streams))]
        try:
            streams = self._encoder.encode(
                list(tensors), "jpeg", params=self._params, code_stream_s=self._streams[: len(tensors)]
            )
        except RuntimeError:
            return [None] * len(tensors)
        return [None if stream is None else bytes(stream) for stream in streams]
