"""What counts as a frame, a batch of frames or a mask."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from clbgs.errors import FrameError
from clbgs.inputs.clips import AnyArray, Clip, clip_of
from clbgs.inputs.video_frames import read_video_frame
from clbgs.opencl.loader import cl, cl_array
from clbgs.support import opencv
from clbgs.support.arrays import Array

_DLPACK_HOSTS = (1, 3, 11)  # ordinary memory, and that pinned by CUDA or ROCm

_PIL_MODES = ("RGB", "RGBA", "L", "I", "F", "I;16", "I;16L", "I;16B", "I;16N")


def _is_a(value: object, module: str, name: str) -> bool:
    """Whoever has such a value has imported its module, so we need not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _as_array(value: Any, role: str) -> AnyArray | None:
    if type(value) is np.ndarray or value is None:
        return value
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if isinstance(value, cl_array.Array):
        if not value.flags.c_contiguous or isinstance(value.base_data, cl.SVMPointer):
            raise FrameError(f"{role} on the device must be C-contiguous, and in a buffer rather than in SVM")
        return value
    if opencv.is_umat(value):
        return _as_array(value.get(), role)
    if hasattr(value, "__dlpack__"):
        return _from_tensor(value, role)
    if _is_a(value, "PIL.Image", "Image"):
        return _from_pil(value, role)
    raise FrameError(
        f"{role} must be an array (NumPy, DLPack, cv2.UMat or pyopencl), a PIL image or, for a frame, "
        f"an av.VideoFrame; not {type(value).__name__}"
    )


def _from_tensor(tensor: Any, role: str) -> Array:
    try:
        if tensor.__dlpack_device__()[0] in _DLPACK_HOSTS:
            return np.from_dlpack(tensor)
    except (BufferError, RuntimeError, TypeError, ValueError) as failure:
        raise FrameError(
            f"{role} must be a tensor that NumPy can read, as after .detach().float().cpu(): {failure}"
        ) from failure
    raise FrameError(f"{role} must be in the host's memory. Call .cpu() on the tensor.")


def _from_pil(image: Any, role: str) -> Array:
    """Grey, RGB or RGBA."""
    try:
        if image.mode not in _PIL_MODES:
            image = image.convert("L" if image.mode in ("1", "LA") else "RGB")
        return np.asarray(image)
    except (OSError, ValueError) as failure:
        raise FrameError(f"{role} is a PIL image of mode {image.mode} that cannot be read: {failure}") from failure


def read_frame(image: object, pixel_format: str | None = None) -> Clip | None:
    """None stands for no frame, which is what a capture gives at a video's end."""
    if type(image) is not np.ndarray and _is_a(image, "av", "VideoFrame"):
        return read_video_frame(image)
    pixels = _as_array(image, "A frame")
    if pixels is None or pixels.size == 0:
        return None
    if pixels is not image and _is_a(image, "PIL.Image", "Image"):
        order = None if pixels.ndim == 2 else "rgba"[: pixels.shape[2]]
        return clip_of(pixels, pixels.shape, 1, order)._replace(describes_itself=True)
    return clip_of(pixels, pixels.shape, 1, pixel_format)


def read_batch(frames: Iterable[object], pixel_format: str | None) -> list[Clip]:
    """The frames of one format in an array, a list or any other iterable."""
    if isinstance(frames, np.ndarray | cl_array.Array) or hasattr(frames, "__dlpack__"):
        pixels = _as_array(frames, "A batch")
        assert pixels is not None
        if pixels.ndim not in (3, 4):
            raise FrameError(f"A batch is frames x height x width [x channels]; this one has shape {pixels.shape}")
        return [clip_of(pixels, pixels.shape[1:], len(pixels), pixel_format)]
    if not isinstance(frames, Iterable):
        raise FrameError(f"A batch must be an array or an iterable of frames, not {type(frames).__name__}")
    clips: list[Clip] = []
    for index, image in enumerate(frames):
        clip = read_frame(image, pixel_format)
        if clip is None:
            raise FrameError(f"Frame {index} of the batch is empty")
        if clips and (clip.format != clips[0].format or type(clip.pixels) is not type(clips[0].pixels)):
            raise FrameError(f"Frame {index} of the batch differs from frame 0 in size, channels, dtype or kind")
        # A generator may fill the same array again.
        clips.append(clip if isinstance(frames, list | tuple) else clip.copy())
    return clips


def read_mask(value: object, role: str, size: tuple[int, int] | None = None) -> AnyArray | None:
    """A height x width uint8 array that is non-zero where `value` is."""
    mask = _as_array(value, role)
    if mask is None or mask.size == 0:
        return None
    if mask.shape[2:] not in ((), (1,)) or mask.ndim < 2 or mask.dtype.kind not in "buif":
        raise FrameError(f"{role} must be a height x width array of numbers, not {mask.shape} of {mask.dtype}")
    if size is not None and mask.shape[:2] != size:
        raise FrameError(f"{role} is {mask.shape[1]}x{mask.shape[0]}, but the frame is {size[1]}x{size[0]}")
    if mask.dtype.itemsize > 1:
        mask = (mask if isinstance(mask, np.ndarray) else mask.get()) != 0
    return mask.view(np.uint8).reshape(mask.shape[:2])
