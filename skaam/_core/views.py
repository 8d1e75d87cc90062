"""Views of arrays inside kernels, in place of slices and `reshape`, which numba compiles slowly."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array


@intrinsic
def _view(_: Any, array: Any, start: Any, shape: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = context.make_array(array)(context, builder, args[0])
        lengths, strides = cgutils.unpack_tuple(builder, args[2]), [whole.itemsize]
        for length in lengths[:0:-1]:
            strides.insert(0, builder.mul(strides[0], length))
        part = context.make_array(signature.return_type)(context, builder)
        populate_array(part, builder.gep(whole.data, [args[1]]), lengths, strides, whole.itemsize, whole.meminfo)
        if context.enable_boundscheck:
            limit = builder.add(whole.nitems, whole.nitems.type(1))
            for end in (args[1], builder.add(args[1], part.nitems)):
                cgutils.do_boundscheck(context, builder, end, limit)
        return impl_ret_borrowed(context, builder, signature.return_type, part._getvalue())

    signature = array.copy(ndim=len(shape))(array, types.intp, types.UniTuple(types.intp, len(shape)))
    return (signature, build) if array.layout == "C" else None


view: Callable[[Any, int, tuple[int, ...]], Any] = _view
"""`view(array, i, shape)`: the elements of a C-ordered array from flat index `i`, which must fill the `shape`."""
