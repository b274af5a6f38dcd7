"""Reports the blocks of CuPy's pool. The recorder runs this as CuPy begins to import its hooks module."""

import atexit
import contextlib
import ctypes
import sys
import threading
from typing import Any

recorder = ctypes.PyDLL(None)
taken, returned = recorder.vramwhy_cupy_taken, recorder.vramwhy_cupy_returned
taken.argtypes, returned.argtypes = [ctypes.c_int, ctypes.c_uint64, ctypes.c_uint64], [ctypes.c_uint64]
taken.restype = returned.restype = None


def on_taken(_: object, device_id: int, mem_size: int, mem_ptr: int, **rest: object) -> None:
    taken(device_id, mem_ptr, mem_size)


def on_returned(_: object, mem_ptr: int, **rest: object) -> None:
    returned(mem_ptr)


def install(base: type) -> None:
    methods = {"name": "vramwhy", "malloc_postprocess": on_taken, "free_preprocess": on_returned}
    hook = type("VramwhyHook", (base,), methods)()
    hook.__enter__()
    atexit.register(leave, hook)

    # CuPy keeps its hooks per thread, and any thread may drop the last reference to an array.
    thread_class: Any = threading.Thread
    bootstrap = thread_class._bootstrap_inner

    def bootstrap_with_hook(thread: threading.Thread) -> None:
        with hook:
            bootstrap(thread)

    thread_class._bootstrap_inner = bootstrap_with_hook


def leave(hook: Any) -> None:
    """Arrays freed during shutdown must not call into a module that is being torn down."""
    with contextlib.suppress(KeyError):  # another thread imported CuPy
        hook.__exit__(None, None, None)


class ImportWatcher:
    """Finds nothing. It only gets a turn at each later import, until the hooks module is complete."""

    done = False

    def find_spec(self, *_: object, **rest: object) -> None:
        module: Any = sys.modules.get("cupy.cuda.memory_hook")
        if (
            not self.done
            and hasattr(module, "MemoryHook")
            and not getattr(module.__spec__, "_initializing", False)
        ):
            self.done = True
            # The import system is walking the list, so it is replaced and not changed.
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
            with contextlib.suppress(Exception):  # a CuPy with other hooks must still import
                install(module.MemoryHook)


sys.meta_path = [ImportWatcher(), *sys.meta_path]
