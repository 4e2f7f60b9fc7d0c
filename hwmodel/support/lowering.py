"""Has numba optimise an entry point and all that it calls once, as a whole.

Left to itself, numba makes machine code for every function together with all those below it, so the innermost are
optimised ten times over. Here each marked function, a *part*, is only translated to LLVM's language. An entry point
then takes the parts that it needs. That more than halves the time to compile.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from numba import types
from numba.core import compiler, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from hwmodel.support.compiled import INLINED, MARKED

_OPTIMISATION = 1  # level 2 with unrolling and vectors takes twice as long, and predicts 3% faster
# numba's other passes serve closures, generators, array expressions, `with` and reference counts: parts have none.
_PART_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.AnnotateTypes,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout


class _Parts(_Library):
    """Holds every part, unoptimised. It is never closed, since the next entry point may add more."""

    def finalize(self) -> None:
        for library in dict.fromkeys(self._linking_libraries):  # numba's own, such as `min`
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        self._linking_libraries.clear()
        self._shared_module = None


class _Whole(_Library):
    """Holds an entry point with its parts."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal  # so that no copy is kept of a part that was inlined
        tuning = llvm.create_pipeline_tuning_options(speed_level=_OPTIMISATION)
        tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class EntryCompiler(compiler.Compiler):
    def define_pipelines(self) -> list[PassManager]:
        while MARKED:
            _register(MARKED.pop())
        self.state.library = _Whole(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        self.state.typingctx.refresh()
        self.state.targetctx.refresh()
        return super().define_pipelines()


class _PartCompiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[PassManager]:
        passes = PassManager("part")
        for each in _PART_PASSES:
            passes.add_pass(each)
        passes.finalize()
        return [passes]


@cache
def _parts() -> _Parts:
    return _Parts(cpu_target.target_context.codegen(), "parts")


@cache
def _part(function: Callable[..., Any], argument_types: tuple[types.Type, ...]) -> compiler.CompileResult:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt = False  # parts allocate nothing, and reference counting would cost more than their work
    flags.error_model, flags.forceinline = "numpy", function in INLINED
    contexts = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(*contexts, function, argument_types, None, flags, {}, _parts(), _PartCompiler)


def _register(function: Callable[..., Any]) -> None:
    """Tells numba the type of a call to the function, and how to make that call."""

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, argument_types: tuple[types.Type, ...], keywords: dict[str, types.Type]) -> Any:
            if keywords or len(argument_types) != function.__code__.co_argcount:
                raise TypeError(f"compiled code must give {function.__name__} all its arguments, by position")
            return _part(function, tuple(map(types.unliteral, argument_types))).signature

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if context.active_code_library is not _parts():
            context.add_linking_libs([_parts()])
        return context.call_internal(builder, _part(function, signature.args).fndesc, signature, arguments)
