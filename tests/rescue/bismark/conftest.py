import shutil
import subprocess
from itertools import chain
from types import SimpleNamespace

import pysam
import pytest

from methstream.io.alignments import open_alignments
from methstream.io.output import write_output
from methstream.io.reference import Reference
from methstream.rescue.bismark.route import candidate_records
from methstream.runtime import Runtime


@pytest.fixture(scope="session")
def make_genome(tmp_path_factory):
    """A function from sequences by name to a folder laid out as bismark_genome_preparation leaves it."""
    if not shutil.which("bowtie2") or not shutil.which("bowtie2-build"):
        pytest.skip("needs bowtie2 on PATH")

    def make(sequences, *options):
        folder = tmp_path_factory.mktemp("genome") / "my $genome"
        for kind in ("CT", "GA"):
            (place := folder / "Bisulfite_Genome" / f"{kind}_conversion").mkdir(parents=True)
            entries = (f">{name}_{kind}_converted\n{bases.replace(*kind)}\n" for name, bases in sequences.items())
            (place / "converted.fa").write_text("".join(entries))
            command = ["bowtie2-build", "--ftabchars", "6", *options, "converted.fa", f"BS_{kind}"]
            subprocess.run(command, cwd=place, check=True, capture_output=True)
        (folder / "ref.fa").write_text("".join(f">{name}\n{bases}\n" for name, bases in sequences.items()))
        header = "".join(f"@SQ\tSN:{name}\tLN:{len(bases)}\n" for name, bases in sequences.items())
        return SimpleNamespace(folder=folder, reference=folder / "ref.fa", sequences=sequences, header=header)

    return make


@pytest.fixture
def candidates(tmp_path):
    """A function from a genome and the text of read files to the route's records."""

    def run(genome, *files, library=None, header="", runtime=None):
        runtime = runtime or Runtime()
        paths = [tmp_path / f"R{number}" for number in range(1, len(files) + 1)]
        for path, content in zip(paths, files, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        (tmp_path / "unique.sam").write_text(genome.header + header)
        with (
            Reference(genome.reference, runtime) as reference,
            open_alignments(tmp_path / "unique.sam", reference, runtime) as unique,
        ):
            batches = candidate_records([*map(str, paths)], str(genome.folder), library, unique, reference, runtime)
            write_output(tmp_path / "candidates.bam", chain(unique.header.pieces(), batches), runtime, bgzf_level=0)
        with pysam.AlignmentFile(str(tmp_path / "candidates.bam")) as file:
            return list(file)

    return run
