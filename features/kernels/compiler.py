"""Compiles a kernel into a module that needs nothing of numba at run time."""

from importlib import import_module

import llvmlite.binding as llvm
import numba
import numpy as np


def compile_kernel(name: str, types: str, machine: llvm.TargetMachine) -> bytes:
    """`types` has one character per parameter: an array's dtype code, or `_` for an integer."""
    parameters = [
        numba.int64 if kind == "_" else numba.types.CPointer(numba.from_dtype(np.dtype(kind)))
        for kind in types
    ]
    source = getattr(import_module(f"features.kernels.{name}"), name)
    compiled = numba.cfunc(numba.void(*parameters), error_model="numpy")(source)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    # Once it is known that the kernel cannot fail, the wrapper's error path is dead code.
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2))
    builder.getModulePassManager().run(module, builder)
    for function in module.functions:
        if function.is_declaration and not function.name.startswith("llvm."):
            raise RuntimeError(f"the kernel {name} may not allocate or raise: {function.name}")
    module.get_function(compiled.native_name).name = f"{name}_{types}"
    return bytes(machine.emit_object(module))
