"""Compiles each module of a JSON list with jaxlib, runs it, and prints its results, collectives and scratch."""

import json
import re
import sys

import jax
from jax._src.sharding_impls import GSPMDSharding
from jax.extend import backend

import numpy as np


def run(text, args):
    count = int(re.search(r"num_partitions = (\d+)", text)[1])
    devices = jax.devices()[:count]
    options = backend.get_compile_options(num_replicas=1, num_partitions=count)
    executable = backend.get_backend().compile_and_load(text, devices, options)
    arrays = [np.array(values, dtype) for values, dtype in args]
    if count == 1:
        results = executable.execute([jax.device_put(x) for x in arrays])
    else:
        layouts = executable.get_parameter_shardings()
        placed = [jax.device_put(x, GSPMDSharding(devices, layout)) for x, layout in zip(arrays, layouts)]
        parts = executable.execute_sharded(placed).disassemble_into_single_device_arrays()
        types = re.findall(r"tensor<((?:\d+x)*)", re.search(r"@main.* -> (.*)", text)[1])
        shapes = [tuple(map(int, sizes.split("x")[:-1])) for sizes in types]
        shardings = [GSPMDSharding(devices, layout) for layout in executable.get_output_shardings()]
        results = list(map(jax.make_array_from_single_device_arrays, shapes, shardings, parts))
    code = executable.hlo_modules()[0].to_string()
    collectives = re.findall(r" (all-reduce|all-gather|all-to-all|collective-permute|reduce-scatter)\(", code)
    return dict(
        results=[np.asarray(x).tolist() for x in results],
        collectives=sorted(collectives),
        scratchBytes=executable.get_compiled_memory_stats().temp_size_in_bytes,
    )


print(json.dumps([run(**module) for module in json.load(sys.stdin)]))
