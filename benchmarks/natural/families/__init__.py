"""Each module has kernels, the same jobs as loops for Numba, and `CASES`, beside a .cu file."""

import importlib
import pkgutil

FAMILIES = {
    module.name: importlib.import_module(f"{__name__}.{module.name}").CASES
    for module in pkgutil.iter_modules(__path__)
}
CASES = {case.name: case for cases in FAMILIES.values() for case in cases}
