"""SAM and CRAM become BAM in a child process: htslib in a thread of ours would deadlock on the pipe."""

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from methstream.errors import DataError
from methstream.io import bgzf
from methstream.io.reference import LETTERS, Reference
from methstream.runtime import Runtime
from methstream.runtime.scratch import ScratchFile

CRAM_MAGIC = b"CRAM"
# The end-of-file containers of CRAM 3 and 2.1 end so (CRAM specification, section 9).
_CRAM_ENDINGS = (b"\x01\x00\x06\x06\x01\x00\x01\x00\x01\x00\xee\x63\x01\x4b", b"\x06\x06\x01\x00\x01\x00\x01\x00")
# htslib only warns of this, and makes the read unmapped.
_UNKNOWN_CONTIG = "unrecognized reference name"
_NO_INDEX = "Could not retrieve index file"  # said of every piped CRAM


@contextmanager
def converted_to_bam(
    start: bytes, blocks: Iterator[bytes | bytearray], label: str, reference: Reference, runtime: Runtime
) -> Iterator[Iterator[bytes]]:
    """Yield inflated BAM blocks for SAM or CRAM `blocks`, which begin with `start`."""
    is_cram = start.startswith(CRAM_MAGIC)
    with ExitStack() as stack:
        log, fasta, index = (stack.enter_context(runtime.scratch_file()) for _ in range(3))
        command = [sys.executable, "-P", str(Path(__file__).with_name("to_bam.py"))]
        if is_cram:
            _write_indexed_fasta(reference, fasta, index, runtime.block_bytes)
            # htslib finds an index only by the name beside its FASTA, so the nameless files get links for a moment.
            link = os.path.join(stack.enter_context(tempfile.TemporaryDirectory(dir=runtime.tmp_dir)), "reference.fa")
            os.symlink(f"/dev/fd/{fasta.fileno()}", link)
            os.symlink(f"/dev/fd/{index.fileno()}", f"{link}.fai")
            command.append(link)
        child = subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log.fileno(),
            pass_fds=(fasta.fileno(), index.fileno()),
            # No look-up path but ours, so that a missing contig is an error and not a download.
            env=os.environ | {"REF_PATH": os.devnull, "REF_CACHE": os.devnull},
        )
        output: Any = stack.enter_context(child).stdout
        stack.callback(child.kill)
        feeder = _Feeder(blocks, child.stdin, _CRAM_ENDINGS if is_cram else (b"\n",), label)
        feeder.start()

        def bam_blocks() -> Iterator[bytes]:
            failure = None
            try:
                yield from bgzf.inflate(output, label, runtime)
            except DataError as error:
                failure = error
            child.wait()
            if feeder.failure:
                raise feeder.failure
            lines = log.read(0, 1 << 20).decode(errors="replace").splitlines()
            lines = [line for line in lines if _NO_INDEX not in line]
            if child.returncode or any(_UNKNOWN_CONTIG in line for line in lines):
                cause = "; ".join(line.rpartition("] ")[2] for line in lines[:3]) or "the decoder was stopped"
                mend = "is it whole, and -T the FASTA it was written with?" if is_cram else "mend the line"
                raise DataError(f"{label}: cannot read the {'CRAM' if is_cram else 'SAM'}: {cause}; {mend}")
            if failure:
                raise failure

        yield bam_blocks()


class _Feeder(threading.Thread):
    """Passes the input on, and checks its ending, of which htslib at most warns."""

    def __init__(self, blocks: Iterator[bytes | bytearray], pipe: Any, endings: tuple[bytes, ...], label: str) -> None:
        super().__init__(daemon=True)
        self._blocks, self._pipe, self._endings, self._label = blocks, pipe, endings, label
        self.failure: Exception | None = None

    def run(self) -> None:
        tail = b""
        with self._pipe:
            try:
                for block in self._blocks:
                    tail = (tail + block[-16:])[-16:]
                    rest = memoryview(block)
                    while rest:
                        rest = rest[self._pipe.write(rest) :]
                if not tail.endswith(self._endings):
                    missing = "last line end" if self._endings == (b"\n",) else "end-of-file container"
                    raise DataError(f"{self._label}: cut short, with no {missing}; did the step that wrote it finish?")
            except BrokenPipeError:
                pass  # the child has failed, and says why
            except Exception as error:
                self.failure = error


def _write_indexed_fasta(reference: Reference, fasta: ScratchFile, index: ScratchFile, window: int) -> None:
    """htslib needs a plain FASTA with an index, which the user's may not be. Each sequence is one line."""
    for contig, name in enumerate(map(os.fsencode, reference.contigs.names)):
        fasta.append(b">%s\n" % name)
        length = int(reference.lengths[contig])
        index.append(b"%s\t%d\t%d\t%d\t%d\n" % (name, length, fasta.size, length, length + 1))
        for start, end in reference.windows(contig, window):
            fasta.append(reference.fetch(contig, start, end, LETTERS))
        fasta.append(b"\n")
