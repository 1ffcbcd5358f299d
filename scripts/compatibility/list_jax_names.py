"""Writes jax_names.json: the public names of the installed JAX, for each namespace that jaxts mirrors."""

import importlib
import json
import warnings
from pathlib import Path
from types import ModuleType

import jax

NAMESPACES = (
    "jax numpy numpy.linalg numpy.fft lax lax.linalg nn nn.initializers random tree debug "
    "scipy.special scipy.linalg scipy.stats"
).split()
warnings.simplefilter("ignore")


def names_in(namespace: str) -> list[str]:
    module = jax if namespace == "jax" else importlib.import_module(f"jax.{namespace}")

    def is_listed(name: str) -> bool:
        # Primitives end in _p. In scipy.stats each distribution is a module.
        is_module = isinstance(getattr(module, name), ModuleType) and namespace != "scipy.stats"
        return not (name.startswith("_") or name.endswith("_p") or is_module)

    return [name for name in dir(module) if is_listed(name)]


array = jax.numpy.ones(1)
names = {namespace: names_in(namespace) for namespace in NAMESPACES}
names["NDArray"] = [name for name in dir(array) if not name.startswith("_")]
listing = {"version": jax.__version__, "names": {namespace: " ".join(found) for namespace, found in names.items()}}
(Path(__file__).parent / "jax_names.json").write_text(json.dumps(listing, indent=2) + "\n")
