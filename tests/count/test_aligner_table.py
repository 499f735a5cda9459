"""What is read from the @PG lines."""

import pytest

from methstream.aligners.table import aligner_runs
from methstream.io.bam_header import BamHeader
from methstream.sites import Contigs


@pytest.mark.parametrize(
    ("program", "name", "library", "list_limit"),
    [
        ('ID:Bismark\tCL:"bismark g r.fq -pb"', "Bismark", "pbat", 0),
        ("ID:Bismark\tCL:bismark --non_d g r.fq", "Bismark", "non-directional", 0),
        ("ID:Bismark\tCL:bismark --non_bs_mm g leaf-pbat.fq", "Bismark", None, 0),
        ("ID:bwa\tVN:BSB-1.2.1", "BSBolt", None, 500),
        ("ID:BSMAP\tCL:bsmap -r 2", "BSMAP", None, 1000),
        ("ID:hisat2\tCL:hisat-3n", "HISAT-3N", None, 5),
        ("ID:hisat2\tCL:hisat-3n -k 20", "HISAT-3N", None, 20),
        ("ID:hisat2\tCL:hisat-3n -k 20 --repeat", "HISAT-3N", None, 1000),
        ("ID:hisat2\tCL:hisat-3n --repeat-limit 50", "HISAT-3N", None, 5),
        ("ID:hisat2\tCL:hisat-3n --very-sensitive", "HISAT-3N", None, 30),
        ("ID:hisat2\tCL:hisat-3n -a -x index", "HISAT-3N", None, 0),
        ("ID:Bismark\tCL:bismark --PBAT g r.fq", "Bismark", "pbat", 0),
        ("ID:GEM\tPN:gem-mapper\tCL:gem-mapper -M all", "GEM", None, 0),
    ],
)
def test_a_run_is_read_from_its_line(program, name, library, list_limit):
    header = BamHeader(f"@PG\t{program}\n@PG\tID:samtools\tCL:samtools sort bismark.bam\n".encode(), Contigs())
    (run,) = aligner_runs(header.programs())
    assert (run.aligner.name, run.library, run.list_limit) == (name, library, list_limit)
