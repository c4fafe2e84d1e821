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
import numpy as np

from features.arrays import Array
from features.kernels import LANES

_DIGEST_SIZE = hashlib.sha256().digest_size
_linking = threading.Lock()
_engines: list[object] = []  # an engine frees its code when it is collected


def run_kernel(name: str, *arguments: Array | int) -> None:
    """Run the function `name` of the module `name`, without the GIL.

    C-contiguous arrays arrive as pointers, and nothing checks their bounds.
    """
    types: list[str] = []
    values: list[int] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            if not argument.flags.c_contiguous:
                raise ValueError(f"the kernel {name} needs contiguous arrays")
            types.append(argument.dtype.char)
            values.append(argument.ctypes.data)
        else:
            types.append("_")
            values.append(int(argument))
    with _linking:
        function = _link(name, "".join(types))
    function(*values)


@cache
def _link(name: str, types: str) -> Callable[..., None]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _this_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(_machine_code(name, types)))
    engine.finalize_object()
    _engines.append(engine)
    parameters = [ctypes.c_int64 if kind == "_" else ctypes.c_void_p for kind in types]
    return ctypes.CFUNCTYPE(None, *parameters)(engine.get_function_address(name))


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
    machine = f"{llvmlite.__version__} {llvm.get_host_cpu_features().flatten()} {types}"
    key = hashlib.sha256(machine.encode())
    for source in (name, "lanes", "compiler"):
        key.update(Path(__file__).with_name(f"{source}.py").read_bytes())
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(home, "stridula", f"{name}-{key.hexdigest()[:20]}.o")


def aligned_empty(size: int) -> Array:
    """Room for float32 values that starts on a cache line, as whole lanes then do."""
    room = np.empty(size + LANES, np.float32)
    skip = -room.ctypes.data // room.itemsize % LANES
    return room[skip : skip + size]
