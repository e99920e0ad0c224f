"""Compiles the integer arithmetic of a `narrow` function in 16 bits, where Numba would take 64.

One instruction then serves four times as many envs, and a large batch of the ladder's raw
observations is a fifth faster. This builds on private parts of Numba, so its version is capped.
"""

from typing import Any

from numba import types
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from cylinder_envs.compiled.inlining import Inlined


class Narrow(Inlined):
    """A `pipeline_class` that differs only in how it turns operators into machine code."""

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_NarrowLowering if stage is NativeLowering else stage, name)
            for stage, name in pipeline.passes
        ]
        return [pipeline]


class _NarrowLower(Lower):  # type: ignore[misc]
    def lower_binop(self, result: Any, expression: Any, operator: Any) -> Any:
        usual, cast = self.fndesc.calltypes[expression], self.context.cast
        if not all(isinstance(kind, types.Integer) for kind in usual.args):
            return super().lower_binop(result, expression, operator)
        kind = types.int16 if isinstance(usual.return_type, types.Integer) else usual.return_type
        operands = [
            cast(self.builder, self.loadvar(each.name), self.typeof(each.name), types.int16)
            for each in (expression.lhs, expression.rhs)
        ]
        apply = self.context.get_function(operator, kind(types.int16, types.int16))
        return cast(self.builder, apply(self.builder, operands), kind, result)


@register_pass(mutates_CFG=True, analysis_only=False)
class _NarrowLowering(NativeLowering):  # type: ignore[misc]
    _name = "narrow_lowering"
    lowering_class = _NarrowLower
