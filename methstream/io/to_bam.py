"""The child of conversion.py: runs the samtools inside pysam. The arguments are pysam's library, then samtools' own.

It calls what pysam declares in libcsamtools.pxd. `pysam.view` would keep stderr in a named file, which kill -9 leaves
behind, and importing pysam takes several times as long as the rest of the start-up.
"""

import ctypes
import os
import sys

if __name__ == "__main__":
    samtools = ctypes.CDLL(sys.argv[1])
    arguments = [b"samtools", *map(os.fsencode, sys.argv[2:])]
    samtools.samtools_set_stdout(sys.stdout.fileno())
    samtools.samtools_set_stderr(sys.stderr.fileno())
    argv = (ctypes.c_char_p * (len(arguments) + 1))(*arguments, None)
    sys.exit(samtools.samtools_dispatch(len(arguments), argv))
