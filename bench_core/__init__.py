"""The actionbench harness: `run` a comparison, or import what a plugin needs."""

import time

import lazy_loader

from bench_core.log import configure_logger

#: When this process imported the harness. A plugin file edited later may differ from loaded code.
IMPORTED_AT = time.time_ns()

configure_logger()

# The names in __init__.pyi load on first use, so `actionbench --help` imports no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
