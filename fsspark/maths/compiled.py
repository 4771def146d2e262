"""Loading a compiled kernel. Each has a plain path, for the machines on which it was not built."""

from contextlib import suppress
from importlib import import_module, resources
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from importlib.util import module_from_spec
from typing import Any


def load_kernel(package: str, module: str) -> Any:
    """Return the kernel, or None where it was not built for this machine.

    Python imports no library from a zip, nor one that Python 3.15 named after its platform. Those are loaded by path.
    """
    name = f"{package}.{module}"
    with suppress(ImportError):
        return import_module(name)
    for library in (entry for entry in resources.files(package).iterdir() if entry.name.startswith(f"{module}.abi3")):
        with suppress(ImportError, OSError), resources.as_file(library) as file:
            loader = ExtensionFileLoader(name, str(file))
            kernel = module_from_spec(ModuleSpec(name, loader, origin=str(file)))
            loader.exec_module(kernel)
            return kernel
    return None
