"""What the file system under a results folder can do. Those of clusters often lack shared memory, and some locks."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

_LOCAL = {"apfs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "hfs", "ntfs", "overlay", "refs", "tmpfs", "xfs", "zfs"}


def is_local(directory: Path) -> bool:
    """Whether it is known to lie on a disk of this machine."""
    directory = directory.resolve()
    mounts = {Path(mount.mountpoint): mount for mount in psutil.disk_partitions(all=True)}
    nearest = next((mounts[folder] for folder in (directory, *directory.parents) if folder in mounts), None)
    return nearest is not None and nearest.fstype.lower() in _LOCAL and "remote" not in nearest.opts.split(",")


def has_locks(directory: Path) -> bool:
    """Whether the system can lock a file there. A folder that cannot be written into needs no lock."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError), tempfile.TemporaryFile(dir=directory) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                return False
    return True
