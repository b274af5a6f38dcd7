# Allocates 4 MiB from each kind of Python frame. It runs on every version from 3.6.
import asyncio
import copy
import ctypes
import sys
import sysconfig
import threading

SIZE = 4 << 20
kept = []
native = ctypes.CDLL(sys.argv[1])


def plain():
    kept.append(bytearray(SIZE))  # site: plain


def generator():
    yield 1
    yield bytearray(SIZE)  # site: generator


async def coroutine():
    await asyncio.sleep(0)
    kept.append(bytearray(SIZE))  # site: coroutine


def in_thread():
    kept.append(bytearray(SIZE))  # site: thread


def größe_大小():
    kept.append(bytearray(SIZE))  # site: non-ascii


def called_back():
    kept.append(bytearray(SIZE))  # site: called-back


def recurse(depth):
    return recurse(depth - 1) if depth else bytearray(SIZE)  # site: deep


def churn():
    while True:
        ctypes.CDLL(None).free(ctypes.c_void_p(0))
        bytearray(SIZE // 16)


class Late:
    def __del__(self):
        bytearray(4 << 20)


plain()
kept.extend(generator())
asyncio.new_event_loop().run_until_complete(coroutine())
worker = threading.Thread(target=in_thread)
worker.start()
worker.join()
größe_大小()
native.call_back(ctypes.CFUNCTYPE(None)(called_back))
native.native_allocation(ctypes.c_size_t(SIZE))  # site: calls-native
kept.append(copy.deepcopy(kept[0]))  # site: standard-library
kept.append(recurse(500))
ctypes.CDLL(None).vramwhy_mark(b"held", 0)

late = Late()
# Free-threaded 3.13 can deadlock by itself at exit: it stops a daemon thread that holds the type lock.
for _ in range(0 if sysconfig.get_config_var("Py_GIL_DISABLED") else 3):
    threading.Thread(target=churn, daemon=True).start()
print("done")
