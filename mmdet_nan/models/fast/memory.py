"""Keeps the memory that one step frees for the next.

glibc hands free memory back to the system once 64 MB of it lie together, which is after every
step. The next step then takes a fault on each page, for a tenth of its time.
"""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # From malloc.h.


def keep_freed_memory() -> None:
    """Let this process keep up to 1 GB free. Blocks over 64 MB still go back at once."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_TRIM_THRESHOLD, 2**30)
        libc.mallopt(_MMAP_THRESHOLD, 2**25)  # The first call stops it from rising there by itself.
        # For the 39 MB of a float32 Fourier weight. Up to 2.34, glibc refuses and keeps 32 MB.
        libc.mallopt(_MMAP_THRESHOLD, 2**26)
