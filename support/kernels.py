"""Compilation with numba: cached on disk, free of the GIL, and announced when it happens."""

import sys
import threading
import zlib
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import compiler, event

Function = TypeVar("Function", bound=Callable[..., Any])
Outcome = TypeVar("Outcome")


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, or one that allocates arrays."""
    return _compile(function, cache=True)


def lean_kernel(function: Function) -> Function:
    """Compile a function that Python calls and that neither allocates nor returns arrays.

    It counts no references, which otherwise dominates a loop that hands arrays to subroutines.
    """
    return _compile(function, cache=True, _nrt=False)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call and that allocates nothing. LLVM inlines it."""
    return _compile(function, _nrt=False, forceinline=True, no_cpython_wrapper=True, pipeline_class=_LinkOnly)


def side_routine(function: Function) -> Function:
    """A subroutine that is long or seldom called, and so better not copied into every caller."""
    # Unless it is stated, numba takes `forceinline` from the first caller.
    return _compile(
        function, _nrt=False, forceinline=False, no_cpython_wrapper=True, pipeline_class=_LinkOnly
    )


class _LinkOnly(compiler.Compiler):  # type: ignore[misc]
    """Leaves optimising a subroutine to the kernel that uses it.

    numba would optimise and assemble each one by itself, and again inside every caller up the chain,
    which triples the time of a first run. If these hooks of numba's change, that is all that is lost.
    """

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        library = self.state.targetctx.codegen().create_library(function.__qualname__)

        def keep_for_linking() -> None:
            library._finalized = True
            library._get_module_for_linking()
            library._finalized = False
            for definition in library._final_module.functions:
                if not definition.is_declaration:
                    definition.linkage = "available_externally"

        if all(hasattr(library, hook) for hook in ("_finalized", "_get_module_for_linking", "_final_module")):
            library._optimize_final_module = keep_for_linking
            self.state.library = library
        return super().compile_extra(function)


def _compile(function: Function, **options: object) -> Function:
    # numba's cache watches only the function's own file, but it freezes imported callees and constants
    # too. Cache files are named after the function, so a fingerprint in its name covers those.
    function.__qualname__ += f"_{_fingerprint(function):08x}"
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    # Otherwise each constant argument compiles a copy of its own, which LLVM's inlining makes pointless.
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda types, named: resolve([_general(t) for t in types], named)
    return cast(Function, dispatcher)


def _general(kind: Any) -> Any:
    """A numba type without the values of constants, also inside named tuples."""
    if isinstance(kind, numba.types.BaseNamedTuple):
        return numba.types.BaseTuple.from_types([_general(part) for part in kind], kind.instance_class)
    return numba.types.unliteral(kind)


def _fingerprint(function: Callable[..., Any]) -> int:
    parts = [str(_checksum(function.__code__.co_filename))]
    for name, value in function.__globals__.items():
        if isinstance(value, int | float):
            parts.append(f"{name}={value}")
        elif isinstance(value, numba.core.dispatcher.Dispatcher) and value.__module__ != function.__module__:
            parts.append(value.__qualname__)
    return zlib.crc32(" ".join(parts).encode())


@cache
def _checksum(path: str) -> int:
    return zlib.crc32(Path(path).read_bytes())


class _Announcer(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, compilation: Any) -> None:
        if not self.announced and compilation.data["dispatcher"].__module__.startswith("jockeyq."):
            self.announced = True
            print("jockeyq: compiling for this machine; later runs use the cache.", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


_announcer = _Announcer()
event.register("numba:compile", _announcer)


def has_compiled() -> bool:
    """Whether this process has had to compile anything, as in a first run."""
    return _announcer.announced


def interruptibly(function: Callable[..., Outcome], *arguments: object) -> Outcome:
    """Call a kernel that may take seconds and cannot be cut into pieces, such that Ctrl-C still works."""
    outcome: Future[Outcome] = Future()

    def work() -> None:
        try:
            outcome.set_result(function(*arguments))
        except BaseException as error:  # noqa: BLE001 (raised again in the caller's thread)
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    while not wait([outcome], timeout=0.1).done:
        pass
    return outcome.result()
