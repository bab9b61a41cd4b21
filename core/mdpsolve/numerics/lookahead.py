"""A hint to the processor, for kernels that know which scattered rows they will read next."""

from functools import cached_property
from typing import Any

from mdpsolve.numerics.arrays import Array
from mdpsolve.numerics.compiled import numba

AHEAD = 8
"""How many rows early to ask. An address that comes from another is asked for in stages, each so much earlier."""


class _Prefetch:
    def __call__(self, array: Array, index: Any) -> None:
        """Start to bring an entry of a contiguous vector into the cache. It is not read, so any index is safe."""

    @cached_property
    def _numba_type_(self) -> Any:
        from llvmlite import ir
        from numba.core import cgutils

        def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
            entry = builder.gep(context.make_array(signature.args[0])(context, builder, given[0]).data, [given[1]])
            kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
            hint = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
            to_read, to_keep, as_data = map(cgutils.int32_t, (0, 3, 1))
            builder.call(hint, [builder.bitcast(entry, cgutils.voidptr_t), to_read, to_keep, as_data])

        def typed(_: Any, array: Any, index: Any) -> Any:
            return numba().void(array, numba().uintp), emit

        # numba holds an intrinsic only weakly.
        self._intrinsic, context = numba().extending.intrinsic(typed), numba().core.registry.cpu_target.typing_context
        context.refresh()
        return context.resolve_value_type(self._intrinsic)


prefetch = _Prefetch()
