"""Runs a script with an empty filesystem over a folder, which no other process sees."""

import shlex

from recording import run

CAN_MOUNT = run("unshare", "-rm", "true").returncode == 0


def with_empty_filesystem(folder, script, size=None, **options):
    mount = shlex.join(
        ["mount", "-t", "tmpfs", *(["-o", f"size={size}"] if size else []), "none", str(folder)]
    )
    return run("unshare", "-rm", "sh", "-c", f"{mount} && {script}", **options)
