"""The one decorator for compiled code."""

import functools
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import llvmlite.binding as llvm
import numba
from numba import _dynfunc, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from nearkin._runtime import cache
from nearkin._runtime.imports import import_module
from nearkin._runtime.signatures import Signature, converts, declared_signatures

# The calls that no annotation declared. They work, but cannot be compiled ahead, so the tests forbid them.
undeclared_calls: list[str] = []

Need = Literal["always", "on large tables", "rarely"]


class Loop(CPUDispatcher):
    """A compiled function.

    A compiled caller gets its LLVM IR, which is not yet optimised. Python gets machine code, which holds
    all that the function calls and so is loaded without the compiler.
    """

    def __init__(
        self, function: Callable, options: dict[str, object], is_entry: bool, needed: Need, unroll: bool
    ) -> None:
        super().__init__(function, targetoptions=options)
        self.is_entry, self.needed, self._unroll = is_entry, needed, unroll
        _, self.package, self.file = function.__module__.split(".")
        self._machine_code: dict[Signature, bytes] = {}
        self._loaded: dict[Signature, Callable] = {}
        # A second entry for the same types would make a call ambiguous.
        self._known_calls: set[Signature] = set()

    @functools.cached_property
    def declared(self) -> list[Signature]:
        return declared_signatures(self.py_func) if self.is_entry else []

    def cache_path(self, signature: Signature) -> Path:
        return cache.path_of(self.package, f"{self.file}.{self.__name__}", signature)

    def is_ready(self, signature: Signature) -> bool:
        if signature not in self._machine_code and (code := cache.read(self.cache_path(signature))):
            self._machine_code[signature] = code
        return signature in self._machine_code

    def get_call_template(self, args: Signature, kws: dict[str, types.Type]) -> tuple:
        # Numba would compile the function again for each constant that it is called with.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)

    @global_compiler_lock
    def compile(self, signature: Signature) -> object:
        """Numba calls this for a compiled caller."""
        if signature not in self.overloads:
            with self._compiling_counter:
                lowered = import_module("nearkin._runtime.pipeline").lower(self, signature)
            self.overloads[signature] = lowered
        return self.overloads[signature].entry_point

    @global_compiler_lock
    def machine_code(self, signature: Signature) -> bytes:
        """The code for Python to call. If the cache lacks it, it is compiled and kept there."""
        if not self.is_ready(signature):
            self.compile(signature)
            code = import_module("nearkin._runtime.pipeline").machine_code(
                self.overloads[signature], self._unroll
            )
            cache.write(self.cache_path(signature), code)
            self._machine_code[signature] = code
        return self._machine_code[signature]

    def _compile_for_args(self, *arguments: object) -> Callable:
        """Numba calls this when Python passes types that it has not seen yet."""
        if not self.is_entry:
            raise TypeError(f"only compiled code may call {self.__name__}")
        given = tuple(map(numba.typeof, arguments))
        signature = next((each for each in self.declared if all(map(converts, given, each))), given)
        if signature not in self.declared:
            undeclared_calls.append(f"{self.__module__}.{self.__name__}{given}")
        if not self.is_ready(signature):
            import_module("nearkin._runtime.batch").compile_with_related(self, signature)
        with global_compiler_lock:
            if signature not in self._loaded:
                self._loaded[signature] = self._load(self.machine_code(signature))
            if given not in self._known_calls:
                self._known_calls.add(given)
                self._insert([each._code for each in given], self._loaded[signature], False)
        return self._loaded[signature]

    def _load(self, code: bytes) -> Callable:
        object_code, symbol, environment_symbol, environment = pickle.loads(code)
        if self.targetoptions["_nrt"]:
            rtsys.initialize(self.targetctx)
        codegen = self.targetctx.codegen()
        engine = codegen._engine._ee
        engine.add_object_file(llvm.ObjectFileRef.from_data(object_code))
        engine.finalize_object()
        codegen.set_env(environment_symbol, environment)
        module, address = sys.modules[self.__module__], engine.get_function_address(symbol)
        return _dynfunc.make_function(module, self.__name__, "", address, environment, codegen)


def jit(
    *,
    allocates: bool = False,
    cached: bool = True,
    inner: bool = False,
    inline: bool = False,
    needed: Need = "always",
    reorder: bool = False,
    unroll: bool = True,
) -> Callable[[Callable], Callable]:
    """Compile a function, to run without the GIL. If Python calls it, its annotations declare its signatures.

    allocates: the function makes arrays. The others skip reference counting, which makes calls cheap.
    cached: False if it takes a user's function, which the cache would not know again.
    inner: only compiled code may call it, with any types. Inline functions are inner too.
    inline: for the small steps of inner loops.
    needed: when work on a table calls it, and so whether it is compiled with the rest of its package.
    reorder: sums may be regrouped and fused so that they vectorise. NaN and infinity keep their meaning.
    unroll: False for a long entry point whose loops gain nothing from it. It then compiles a fifth sooner.
    """
    options: dict[str, Any] = {
        "nopython": True,
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract", "nsz"} if reorder else False,
        "forceinline": inline,
        "no_cfunc_wrapper": True,
        "_nrt": allocates,
    }

    def decorate(function: Callable) -> Callable:
        if not cached or numba.config.DISABLE_JIT:
            return numba.jit(**options)(function)
        return Loop(function, options, is_entry=not (inner or inline), needed=needed, unroll=unroll)

    return decorate
