"""`python -m benchmarks.clocked FILE LIMIT ARGUMENT...` runs `weighbridge ARGUMENT...`, and clocks the engine in it.

It writes the engine's processor seconds to FILE. The kernel ends it once it has used LIMIT processor seconds in all.
"""

import resource
import sys
from collections.abc import Callable
from importlib import import_module
from time import process_time
from typing import Any

from console.cli import main

# The engine's functions, by the module of `console.cli` that calls them.
_ENGINE = {"simulate": ("simulate",), "capacity": ("capacity", "spare_nodes")}


def _clocked(function: Callable[..., Any], path: str) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        began = process_time()
        answer = function(*arguments, **options)
        with open(path, "w") as file:
            file.write(str(process_time() - began))
        return answer

    return call


if __name__ == "__main__":
    clock_file, limit, *words = sys.argv[1:]
    resource.setrlimit(resource.RLIMIT_CPU, (int(limit), int(limit)))
    command = import_module(f"console.cli.{words[0]}")
    for name in _ENGINE[words[0]]:
        setattr(command, name, _clocked(getattr(command, name), clock_file))
    sys.exit(main(words))
