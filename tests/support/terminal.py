"""Runs vramwhy on a terminal of its own."""

import contextlib
import fcntl
import os
import pty
import select
import struct
import termios

from recording import VRAMWHY


class Terminal:
    def __init__(self, *arguments, columns=120, **env):
        self.text = ""
        self.pid, self.master = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(1, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
            kept = {name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "COLUMNS")}
            os.execve(VRAMWHY, [VRAMWHY, *map(str, arguments)], {**kept, "TERM": "xterm", **env})

    def read_until(self, wanted):
        """With None, to the end."""
        with contextlib.suppress(OSError):
            while wanted is None or wanted not in self.text:
                assert select.select([self.master], [], [], 30)[0], self.text
                self.text += os.read(self.master, 1 << 16).decode(errors="replace").replace("\r\n", "\n")
        assert wanted is None or wanted in self.text, self.text

    def finish(self):
        self.read_until(None)
        assert os.waitpid(self.pid, 0)[1] == 0, self.text
        os.close(self.master)
        return self.text
