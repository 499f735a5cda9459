"""Tell cffi how to compile c/ into methstream._core."""

import re
from pathlib import Path

from cffi import FFI

SOURCE = Path("c")


def declarations(header: str) -> str:
    """A header's text without the directives that cffi cannot read: all but integer constants."""
    return re.sub(r"^#(?!define \w+ +-?\d\w*\s*(/\*.*)?$).*$", "", (SOURCE / header).read_text(), flags=re.MULTILINE)


headers = re.findall(r'#include "(.+)"', (SOURCE / "interface.h").read_text())
builder = FFI()
builder.cdef("\n".join(map(declarations, headers)))
builder.set_source(
    "methstream._core",
    '#include "interface.h"',
    sources=sorted(map(str, SOURCE.rglob("*.c"))),
    depends=sorted(map(str, SOURCE.rglob("*.h"))),
    include_dirs=[str(SOURCE)],
    libraries=["m"],
    # Without contraction, the portable and the vector paths round alike on every processor.
    # Nothing reads the floating-point exceptions, and without them more loops are vectorised.
    extra_compile_args=["-std=c11", "-O3", "-ffp-contract=off", "-fno-trapping-math", "-fvisibility=hidden"],
)
