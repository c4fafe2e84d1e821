"""Calls numba kernels from cached machine code.

Importing numba and reading its own cache takes longer than classifying half an hour of audio, so
numba is imported only to compile, once per machine, and llvmlite alone loads the result.
"""

import ctypes
import hashlib
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm

from features.arrays import Array

_DIGEST_SIZE = hashlib.sha256().digest_size
_linking = threading.Lock()


class Pinned:
    """An array with its address, which is slow to look up for every call."""

    __slots__ = ("address", "array", "kind")

    def __init__(self, array: Array) -> None:
        if not array.flags.c_contiguous:
            raise ValueError("kernels need contiguous arrays")
        self.array, self.kind = array, array.dtype.char
        try:
            self.address = ctypes.addressof(ctypes.c_char.from_buffer(array.data))
        except TypeError, ValueError:  # read-only or empty, which the quick way refuses
            self.address = array.ctypes.data

    def __reduce__(self) -> tuple[type[Pinned], tuple[Array]]:
        return Pinned, (self.array,)  # a copy has another address


def run_kernel(name: str, *arguments: Array | Pinned | int) -> None:
    """Run the function `name` of the module `name`, without the GIL.

    Arrays arrive as pointers, and nothing checks their bounds.
    """
    types, values = "", []
    for argument in arguments:
        if isinstance(argument, int):
            types += "_"
            values.append(argument)
        else:
            pinned = argument if isinstance(argument, Pinned) else Pinned(argument)
            types += pinned.kind
            values.append(pinned.address)
    with _linking:
        function = _link(name, types)
    function(*values)


@cache
def _link(name: str, types: str) -> Callable[..., None]:
    engine = _engine()
    engine.add_object_file(llvm.ObjectFileRef.from_data(_machine_code(name, types)))
    engine.finalize_object()
    parameters = [ctypes.c_int64 if kind == "_" else ctypes.c_void_p for kind in types]
    return ctypes.CFUNCTYPE(None, *parameters)(engine.get_function_address(f"{name}_{types}"))


@cache
def _engine() -> llvm.ExecutionEngine:
    """Kept for good, since an engine frees its code when it is collected."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _this_machine())


def _this_machine() -> llvm.TargetMachine:
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=3,
        jit=True,
    )


def _machine_code(name: str, types: str) -> bytes:
    path = _cache_path(name, types)
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[_DIGEST_SIZE:]).digest() == stored[:_DIGEST_SIZE]:
            return stored[_DIGEST_SIZE:]
    from features.kernels.compiler import compile_kernel

    code = compile_kernel(name, types, _this_machine())
    # Without a writable cache everything still works, and compiles at each start.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.with_suffix(f".{os.getpid()}")
        scratch.write_bytes(hashlib.sha256(code).digest() + code)
        scratch.replace(path)
    return code


def _cache_path(name: str, types: str) -> Path:
    key = hashlib.sha256(_build_digest() + types.encode()).hexdigest()[:20]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(home, "stridula", f"{name}-{key}.o")


@cache
def _build_digest() -> bytes:
    machine = f"{llvmlite.__version__} {llvm.get_host_cpu_features().flatten()}"
    digest = hashlib.sha256(machine.encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    return digest.digest()
