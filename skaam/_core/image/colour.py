"""Colour to grey, exactly as Pillow does it, but several times faster."""

from typing import Annotated, Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from ..jit import kernel, reads
from ..lanes import block_pointer

Bytes: TypeAlias = Annotated[NDArray[np.uint8], reads(np.uint8, 1)]

_WEIGHTS = (19595, 38470, 7471)  # of red, green and blue (ITU-R BT.601), in 65,536ths
_BLOCK = 16


@intrinsic
def _convert_block(_: Any, rgb: Any, grey: Any, first: Any) -> Any:
    """Convert 16 pixels. The compiler does not vectorise a loop over every third byte by itself."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def block_of(index: int, channels: int) -> Any:
            start = builder.mul(args[2], args[2].type(channels))
            return block_pointer(context, builder, signature.args[index], args[index], start, channels * _BLOCK)

        words, pixels = ir.VectorType(ir.IntType(32), _BLOCK), builder.load(block_of(0, 3), align=1)
        sums = words([1 << 15] * _BLOCK)
        for channel, weight in enumerate(_WEIGHTS):
            levels = builder.shuffle_vector(pixels, pixels, words(list(range(channel, 3 * _BLOCK, 3))))
            sums = builder.add(sums, builder.mul(builder.zext(levels, words), words([weight] * _BLOCK)))
        levels = builder.trunc(builder.lshr(sums, words([16] * _BLOCK)), ir.VectorType(ir.IntType(8), _BLOCK))
        builder.store(levels, block_of(1, 1), align=1)

    return types.void(rgb, grey, types.intp), build


@kernel
def luma(rgb: Bytes) -> NDArray[np.uint8]:
    """Give the grey level of each three bytes."""
    grey = np.empty(len(rgb) // 3, np.uint8)
    whole = len(grey) // _BLOCK * _BLOCK
    for first in range(0, whole, _BLOCK):
        _convert_block(rgb, grey, first)
    for i in range(whole, len(grey)):
        total = rgb[3 * i] * _WEIGHTS[0] + rgb[3 * i + 1] * _WEIGHTS[1] + rgb[3 * i + 2] * _WEIGHTS[2]
        grey[i] = (total + (1 << 15)) >> 16
    return grey
