"""Numba's compiler, cut down to what the loops need.

Numba optimises each function and generates its machine code, and does both again inside every caller. Here
a function is only lowered to LLVM IR. An entry point is then linked with all that it calls and optimised
once, as a C compiler treats the functions of one file.
"""

import copy
import functools
import pickle
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import compiler, config, typed_passes, typing, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompileResult
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.targetconfig import ConfigStack

from nearkin._runtime.lowering import Lower
from nearkin._runtime.signatures import Signature


class _Lowering(typed_passes.NativeLowering):
    lowering_class = Lower


class _Compiler(compiler.CompilerBase):
    """Has no passes for closures, `with`, `raise`, array expressions or parallel loops."""

    def _compile_core(self) -> CompileResult:
        passes = (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.DeadBranchPrune,
            untyped_passes.GenericRewrites,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            # It marks where each variable dies, which matters only to reference counts.
            *([typed_passes.IRLegalization] if self.state.flags.nrt else []),
            _Lowering,
            typed_passes.NoPythonBackend,
        )
        with ConfigStack().enter(self.state.flags):
            for each in passes:
                step = each()
                step.analysis = {each: None}
                step.run_pass(self.state)
        return self.state.cr


class _Flags(compiler.Flags):
    """For each overload that it tries, Numba hashes and compares the flags by reading every option."""

    def __hash__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Flags) and self._values == other._values


@functools.cache
def _typing_context() -> typing.Context:
    """Numba's own, with a memory: inference asks for the type of the same operations thousands of times."""
    context, known = copy.copy(cpu_target.typing_context), dict[tuple, typing.Signature]()
    resolve = context.resolve_function_type

    def remembering(function: Any, arguments: Signature, keywords: dict) -> typing.Signature | None:
        if keywords or not isinstance(function, types.Function):
            return resolve(function, arguments, keywords)
        if (key := (function, *arguments)) in known:
            return known[key]
        found = resolve(function, arguments, keywords)
        # An overload is compiled with its caller's flags, so it has to be resolved for each caller.
        if found is not None and function.get_impl_key(found) == function.typing_key:
            known[key] = found
        return found

    context.resolve_function_type = remembering
    return context


class _Library(JITCodeLibrary):
    """The IR of one function, and the libraries that it calls."""

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        # Leaving this to the final optimisation saves a tenth of the compile, but slows some loops by half.
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def finalize(self) -> None:
        self._finalized = True

    def with_callees(self) -> list[JITCodeLibrary]:
        """Callers come before their callees, since the linker drops what nothing refers to yet."""
        found: list[JITCodeLibrary] = [self]
        for library in dict.fromkeys(self._linking_libraries):
            found += library.with_callees() if isinstance(library, _Library) else [library]
        return list(dict.fromkeys(reversed(found)))[::-1]


class _EntryLibrary(_Library):
    """Starts with the wrapper that unpacks Python's arguments, which is long and not worth optimising."""

    def add_ir_module(self, module: ir.Module) -> None:
        for function in module.functions:
            if not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def optimise_without_unrolling(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=config.OPT)
        options.loop_unrolling = options.loop_interleaving = False
        options.loop_vectorization, options.slp_vectorization = config.LOOP_VECTORIZE, config.SLP_VECTORIZE
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


def lower(function: CPUDispatcher, signature: Signature) -> CompileResult:
    """Lower a function to LLVM IR, and make it known to compiled callers."""
    flags, context = _Flags(), function.targetctx
    function.targetdescr.options.parse_as_flags(flags, function.targetoptions)
    flags.no_compile = flags.no_cpython_wrapper = True
    library = _Library(context.codegen(), function.__name__)
    context.refresh()
    result = compiler.compile_extra(
        _typing_context(), context, function.py_func, signature, None, flags, {}, library, _Compiler
    )
    context.insert_user_function(result.fndesc, result.fndesc, [library])
    return result._replace(entry_point=result.fndesc)


def machine_code(lowered: CompileResult, unroll: bool) -> bytes:
    """Pickled object code, the symbols of its entry and its environment, and that environment."""
    description, environment = lowered.fndesc, lowered.environment
    context = lowered.target_context.subtarget(environment=environment, fndesc=description)
    whole = _EntryLibrary(context.codegen(), description.qualname)
    with context.push_code_library(whole):
        context.create_cpython_wrapper(whole, description, environment, lowered.call_helper, release_gil=True)
    whole.add_linking_library(lowered.library)
    module = whole._final_module
    for library in whole.with_callees()[1:]:
        module.link_in(library._get_module_for_linking(), preserve=True)
    if unroll:
        whole._optimize_final_module()
    else:
        whole.optimise_without_unrolling()
    # Other processes number their functions differently, so no other name may be seen from outside.
    exported = description.llvm_cpython_wrapper_name, context.get_env_name(description)
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name not in exported:
            symbol.linkage = llvm.Linkage.internal
    return pickle.dumps((context.codegen()._tm.emit_object(module), *exported, environment))
