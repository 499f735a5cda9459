"""Run Bowtie 2 on one of Bismark's indexes, through pipes alone."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import IO

import numpy as np

from methstream.core import lib
from methstream.errors import DataError
from methstream.io.alignments import Alignments
from methstream.io.reference import Reference
from methstream.runtime import Runtime

# The most places listed for a read in one search. Bowtie 2's time grows with it, and beyond it few reads can be placed.
MAX_PLACES = 32

_INDEX_PARTS = ("1", "2", "3", "4", "rev.1", "rev.2")
_WINDOW_BASES = 1 << 16  # small, since the first window nearly always holds a base other than N
_LOG_TAIL_BYTES = 1000  # enough for the last few lines, which give the cause of a failure


@dataclass(frozen=True)
class StrandSearch:
    """One of the four bisulfite strands."""

    bottom: bool  # the strand that was converted
    complementary: bool  # whether read 1 is its complement

    @property
    def conversion(self) -> str:
        return "GA" if self.bottom else "CT"


class Bowtie2:
    def __init__(self, genome: str, alignments: Alignments, reference: Reference, runtime: Runtime) -> None:
        """Fails at once if the program or an index is missing."""
        self._genome, self._alignments, self._reference, self._runtime = genome, alignments, reference, runtime
        program = shutil.which("bowtie2")
        if program is None:
            raise DataError("--ambiguous needs bowtie2, which is not on PATH; install it (apt install bowtie2)")
        self._program = os.path.abspath(program)
        for conversion in ("CT", "GA"):
            stem = self._folder(conversion) / f"BS_{conversion}"
            if not any(all(os.path.isfile(f"{stem}.{part}.{end}") for part in _INDEX_PARTS) for end in ("bt2", "bt2l")):
                raise DataError(
                    f"{genome}: no whole Bowtie 2 index at {stem}; give --bismark-genome the folder that "
                    "bismark_genome_preparation --bowtie2 was run on"
                )

    def other_genome(self, evidence: str) -> DataError:
        return DataError(
            f"{self._genome}: the index is of another genome: {evidence}; "
            "give --bismark-genome and -T the genome that Bismark was run on"
        )

    def align(
        self, search: StrandSearch, options: list[str], mates: int, fastq: Iterable[bytes], batch_reads: int
    ) -> Generator[bytes, None, None]:
        """SAM lines for reads that are named 0, 1, 2 and so on, `batch_reads` reads at a time."""
        command = [self._program, *options, "-x", f"BS_{search.conversion}", "-k", str(MAX_PLACES), "--omit-sec-seq"]
        command += ["--norc" if search.bottom == search.complementary else "--nofw", "--reorder"]
        command += ["--threads", str(self._runtime.threads), "--interleaved" if mates == 2 else "-U", "-"]
        with (
            closing(self._runtime.scratch_file()) as log,
            # Run in the index's folder, since Bowtie 2's launcher hands paths to a shell.
            subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log.fileno(),
                cwd=self._folder(search.conversion),
                process_group=0,  # so that the aligner can be stopped along with its launcher
            ) as process,
            ThreadPoolExecutor(1) as feeder,
        ):
            assert process.stdin and process.stdout
            fed = feeder.submit(_feed, fastq, process.stdin)
            try:
                line = self._check_header(process.stdout, search)
                yield from _batches(chain([line], process.stdout), batch_reads)
            except BaseException:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGTERM)
                raise
            finally:
                process.stdout.close()
            fed.result()
            if process.wait():
                tail_start = max(os.fstat(log.fileno()).st_size - _LOG_TAIL_BYTES, 0)
                lines = os.fsdecode(log.read(tail_start, _LOG_TAIL_BYTES)).strip().splitlines()
                raise DataError(f"bowtie2 failed on {self._folder(search.conversion)}: {'; '.join(lines[-3:])}")

    def _folder(self, conversion: str) -> Path:
        return Path(self._genome, "Bisulfite_Genome", f"{conversion}_conversion")

    def _check_header(self, pipe: IO[bytes], search: StrandSearch) -> bytes:
        """Compare the contigs of the index with ours. Returns the line after the header."""
        contigs, label = self._alignments.header.contigs, self._alignments.label
        assert contigs.lengths is not None
        missing = np.ones(len(contigs), bool)
        while (line := pipe.readline()).startswith(b"@"):
            if listed := re.match(rb"@SQ\tSN:(\S+)\tLN:(\d+)\s", line):
                name, length = os.fsdecode(listed[1]).removesuffix(f"_{search.conversion}_converted"), int(listed[2])
                index = contigs.find(name)
                if index is None or contigs.lengths[index] != length:
                    raise self.other_genome(f"it has a contig {name} of {length:,} bases, and {label} does not")
                missing[index] = False
        contigs.drop_lookup()
        for absent in np.flatnonzero(missing & (self._alignments.reference_index >= 0)) if line else ():
            # Bowtie 2 leaves out a contig that is all N.
            contig = self._alignments.reference_index[absent]
            windows = self._reference.windows(contig, _WINDOW_BASES)
            if any((self._reference.fetch(contig, *window) != lib.MS_N).any() for window in windows):
                raise self.other_genome(f"it lacks contig {contigs.names[absent]} of {label}")
        return line


def _feed(pieces: Iterable[bytes], pipe: IO[bytes]) -> None:
    # If Bowtie 2 stops reading, its exit status says why.
    with suppress(BrokenPipeError), pipe:
        pipe.writelines(pieces)


def _batches(lines: Iterable[bytes], batch_reads: int) -> Iterator[bytes]:
    """Cut before the first line of every `batch_reads`-th read."""
    first_names = (b"%d\t" % number for number in count(batch_reads, batch_reads))
    batch, next_name = bytearray(), next(first_names)
    for line in lines:
        if line.startswith(next_name):
            yield bytes(batch)
            batch, next_name = bytearray(), next(first_names)
        batch += line
    yield bytes(batch)
