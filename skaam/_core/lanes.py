"""Eight float32 values that kernels handle as one.

numba vectorises long loops but not the eight orientations of one pixel, so this gives it a vector type.
It has `+ - * /`, also with scalars. LLVM maps it to whatever registers the processor has.
`python -m benchmarks.lanes` measures what it gains over plain loops, and docs/benchmarks.md has the figures.
"""

import operator
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
PIXEL_BLOCK = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_FLAGS = ("contract", "nsz")


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _VECTOR)


def _lane(index: int) -> Any:
    return ir.IntType(32)(index)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), WIDTH)(order))


def _as_vector(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    if value_type == _LANES:
        return value
    return _repeat(builder, context.cast(builder, value, value_type, types.float32))


def _repeat(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, WIDTH)(ir.Undefined), value, _lane(0))
    return _shuffle(builder, vector, [0] * WIDTH)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return block_pointer(context, builder, signature.args[0], args[0], index, WIDTH)


def block_pointer(context: Any, builder: Any, array_type: Any, value: Any, index: Any, count: int) -> Any:
    """Point to `count` elements from a flat index."""
    array = context.make_array(array_type)(context, builder, value)
    if context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(count - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    element = context.get_data_type(array_type.dtype)
    return builder.bitcast(builder.gep(array.data, [index]), ir.VectorType(element, count).as_pointer())


@intrinsic
def _load(_: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(_address(context, builder, signature, args), align=1)
        return values if array.dtype == types.float32 else builder.sitofp(values, _VECTOR)

    fits = array.layout == "C" and array.dtype in (types.float32, types.int8, types.int16)
    return (_LANES(array, index), build) if fits else None


@intrinsic
def _load_halves(_: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = context.cast(builder, args[1], index, types.intp)
        halves = builder.load(block_pointer(context, builder, array, args[0], start, 2 * WIDTH), align=1)
        words = builder.bitcast(halves, ir.VectorType(ir.IntType(32), WIDTH))
        low, high = builder.shl(words, words.type([16] * WIDTH)), builder.and_(words, words.type([-(1 << 16)] * WIDTH))
        pair = [builder.bitcast(half, _VECTOR) for half in (low, high)]
        return context.make_tuple(builder, signature.return_type, pair[:: 1 if sys.byteorder == "little" else -1])

    fits = array.layout == "C" and array.dtype == types.uint16
    return (types.UniTuple(_LANES, 2)(array, index), build) if fits else None


@intrinsic
def _interleave(_: Any, even: Any, odd: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        order = [lane // 2 + lane % 2 * WIDTH for lane in range(2 * WIDTH)]
        masks = [ir.VectorType(ir.IntType(32), WIDTH)(part) for part in (order[:WIDTH], order[WIDTH:])]
        return context.make_tuple(builder, signature.return_type, [builder.shuffle_vector(*args, m) for m in masks])

    return types.UniTuple(_LANES, 2)(_LANES, _LANES), build


@intrinsic
def _store(_: Any, array: Any, index: Any, values: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=1)

    fits = array.layout == "C" and array.mutable and array.dtype == types.float32
    return (types.void(array, index, _LANES), build) if fits else None


@intrinsic
def _splat(_: Any, value: Any) -> Any:
    return _LANES(value), lambda context, builder, _, args: _as_vector(context, builder, args[0], value)


@intrinsic
def _sqrt(_: Any, values: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        root = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_VECTOR, [_VECTOR]), "llvm.sqrt.v8f32")
        return builder.call(root, args)

    return _LANES(_LANES), build


@intrinsic
def _total(_: Any, values: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for distance in (4, 2, 1):
            sums = builder.fadd(sums, _shuffle(builder, sums, [lane ^ distance for lane in range(WIDTH)]))
        return builder.extract_element(sums, _lane(0))

    return types.float32(_LANES), build


@intrinsic
def _interpolate(_: Any, image: Any, xs: Any, ys: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(image)(context, builder, args[0])
        height, width = cgutils.unpack_tuple(builder, array.shape)
        integers, pairs = ir.VectorType(ir.IntType(32), WIDTH), ir.VectorType(ir.IntType(16), WIDTH)

        def split(values: Any, length: Any) -> tuple[Any, Any]:
            """Give the cell that holds each clamped coordinate, and the place in that cell."""
            last = builder.trunc(builder.sub(length, length.type(2)), ir.IntType(32))
            end = _as_vector(context, builder, builder.sub(length, length.type(1)), types.intp)
            values = _larger(builder, values, _VECTOR(None))
            values = builder.select(builder.fcmp_ordered("<", values, end), values, end)
            cells, last = builder.fptosi(values, integers), _repeat(builder, last)
            cells = builder.select(builder.icmp_signed("<", cells, last), cells, last)
            return cells, builder.fsub(values, builder.sitofp(cells, _VECTOR))

        def blend(first: Any, second: Any, share: Any) -> Any:
            return builder.fadd(first, builder.fmul(builder.fsub(second, first), share, flags=_FLAGS), flags=_FLAGS)

        (columns, across), (rows, down) = split(args[1], width), split(args[2], height)
        corners = builder.add(builder.mul(rows, _repeat(builder, builder.trunc(width, ir.IntType(32)))), columns)
        lines = []
        for row_start in (width.type(0), width):
            neighbours = pairs(ir.Undefined)  # one 16-bit load fetches a pixel and the next
            for lane in range(WIDTH):
                index = builder.zext(builder.extract_element(corners, _lane(lane)), width.type)
                if context.enable_boundscheck:
                    last = builder.add(builder.add(index, row_start), index.type(1))
                    cgutils.do_boundscheck(context, builder, last, array.nitems)
                address = builder.gep(builder.gep(array.data, [row_start]), [index])
                pair = builder.load(builder.bitcast(address, ir.IntType(16).as_pointer()), align=1)
                neighbours = builder.insert_element(neighbours, pair, _lane(lane))
            wide = builder.zext(neighbours, integers)
            bytes_ = [builder.and_(wide, integers([255] * WIDTH)), builder.lshr(wide, integers([8] * WIDTH))]
            left, right = (builder.sitofp(part, _VECTOR) for part in bytes_[:: 1 if sys.byteorder == "little" else -1])
            lines.append(blend(left, right, across))
        return blend(lines[0], lines[1], down)

    fits = image.layout == "C" and image.ndim == 2 and image.dtype == types.uint8
    return (_LANES(image, _LANES, _LANES), build) if fits else None


@intrinsic
def _copy_pixels(_: Any, source: Any, first: Any, out: Any, start: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pixels = builder.load(block_pointer(context, builder, source, args[0], args[1], PIXEL_BLOCK), align=1)
        builder.store(pixels, block_pointer(context, builder, out, args[2], args[3], PIXEL_BLOCK), align=1)

    return types.void(source, types.intp, out, types.intp), build


@intrinsic
def _halve_pixels(_: Any, source: Any, first: Any, stride: Any, out: Any, start: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pairs = ir.VectorType(ir.IntType(16), PIXEL_BLOCK)
        sums, low_byte, eight, two = (pairs([value] * PIXEL_BLOCK) for value in (2, 255, 8, 2))
        for index in (args[1], builder.add(args[1], args[2])):
            row = builder.load(block_pointer(context, builder, source, args[0], index, 2 * PIXEL_BLOCK), align=1)
            row = builder.bitcast(row, pairs)
            sums = builder.add(sums, builder.add(builder.and_(row, low_byte), builder.lshr(row, eight)))
        means = builder.trunc(builder.lshr(sums, two), ir.VectorType(ir.IntType(8), PIXEL_BLOCK))
        builder.store(means, block_pointer(context, builder, out, args[3], args[4], PIXEL_BLOCK), align=1)

    return types.void(source, types.intp, types.intp, out, types.intp), build


def _lanewise(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = (_as_vector(context, builder, *pair) for pair in zip(args, signature.args, strict=True))
        return instruction(builder, *operands)

    return build


@intrinsic
def _maximum(_: Any, left: Any, right: Any) -> Any:
    return _LANES(left, right), _lanewise(_larger)


def _define_operator(name: str, instruction: str) -> None:
    """With numba's `overload`, each operator would be compiled as a function for each pair of types."""
    build = _lanewise(lambda builder, left, right: getattr(builder, instruction)(left, right, flags=_FLAGS))
    for function in (getattr(operator, name), getattr(operator, f"i{name}")):
        type_callable(function)(lambda _: lambda left, right: _LANES if _LANES in (left, right) else None)
        for operands in ((_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)):
            lower_builtin(function, *operands)(build)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(_name, _instruction)

load: Callable[[Any, int], Any] = _load
"""`load(array, i)`: the elements from flat index `i` of a C-ordered float32, int8 or int16 array."""
load_halves: Callable[[Any, int], Any] = _load_halves
"""`load_halves(array, i)`: the even and the odd ones of 16 bfloat16 values, from flat index `i` of a uint16 array."""
interleave: Callable[[Any, Any], Any] = _interleave
"""`interleave(even, odd)`: the first eight and the last eight of the values, in turn from each."""
store: Callable[[Any, int, Any], None] = _store
"""`store(array, i, lanes)`: write them from flat index `i`."""
splat: Callable[[Any], Any] = _splat
"""`splat(x)`: `x` in every lane."""
sqrt: Callable[[Any], Any] = _sqrt
total: Callable[[Any], Any] = _total
"""`total(lanes)`: their sum, as a scalar."""
maximum: Callable[[Any, Any], Any] = _maximum
"""`maximum(a, b)`: the larger in each lane, and `b` where `a` is NaN."""
interpolate: Callable[[Any, Any, Any], Any] = _interpolate
"""`interpolate(image, xs, ys)`: bilinear samples of a uint8 image of at least 2×2, whose edges continue outside it."""
copy_pixels: Callable[[Any, int, Any, int], None] = _copy_pixels
"""`copy_pixels(source, i, out, j)`: copy 16 bytes between flat uint8 arrays."""
halve_pixels: Callable[[Any, int, int, Any, int], None] = _halve_pixels
"""`halve_pixels(source, i, stride, out, j)`: write the rounded means of 16 blocks of 2×2 pixels."""
