"""Whole samples: the fits, and whether the posteriors can be believed."""

import numpy as np
import pysam
import pytest

from methstream.cli import bamrescue
from methstream.hmm.kernel import Steps
from methstream.io.alignments import open_alignments
from methstream.io.output import write_output
from methstream.io.reference import Reference
from methstream.rescue.bayes import tiles
from methstream.rescue.bayes.regions import LEVELS, RegionTypeModel
from methstream.rescue.options import RescueOptions
from methstream.rescue.pipeline import rescue_reads
from methstream.runtime import Runtime
from methstream.simulate import CLEAN, Design, Simulation, scoring


def simulated(folder, **design):
    simulation = Simulation(Design(repeat_share=0.5, read_length=76, **CLEAN | design))
    write_output(folder / "ref.fa", simulation.fasta(), Runtime())
    simulation.write_bam(folder / "reads.bam", level=0)
    return folder / "ref.fa", folder / "reads.bam"


def placements(fasta, bam, output):
    assert bamrescue.main([str(bam), "-q", "-u", "-T", str(fasta), "-o", str(output), "--min-posterior", "0"]) == 0
    return scoring.score_placements(output, scoring.multiread_names(bam))


def assert_believable(found, least_placed):
    placed, right = found.placed_and_right(0.9)
    assert placed >= least_placed
    assert right >= 0.93
    assert found.calibration_error() <= 0.03


@pytest.mark.parametrize(
    ("design", "least_placed"),
    [({}, 0.1), ({"paired": True}, 0.2), ({"profile": "mammal"}, 0.025), ({"profile": "tran"}, 0.08)],
    ids=["plant", "pairs", "mammal", "independent strands"],
)
def test_posteriors_can_be_believed(tmp_path, design, least_placed):
    inputs = simulated(tmp_path, contigs=(200_000, 100_000), depth=20, **design)
    assert_believable(placements(*inputs, tmp_path / "out.bam"), least_placed)


@pytest.mark.parametrize("depth", [4, 15])
def test_posteriors_can_be_believed_in_another_accession_than_the_reference(tmp_path, depth):
    variants = {"mutation_rate": 0.004, "reference_mutation_rate": 0.004, "divergence": 0.005, "tie_margin": 1}
    inputs = simulated(tmp_path, contigs=(300_000,), depth=depth, **variants)
    assert_believable(placements(*inputs, tmp_path / "out.bam"), 0.05)


def with_organelle(fasta, bam):
    """The same library and a small unmethylated contig with repeats of its own."""
    folder = bam.parent / "organelle"
    folder.mkdir()
    own_fasta, own_bam = simulated(folder, seed=9, contigs=(12_000,), depth=1500, profile="unmethylated")
    (folder / "pt.sam").write_text(pysam.view("-h", "--no-PG", str(own_bam)).replace("chr1", "pt"))
    (folder / "both.fa").write_text(fasta.read_text() + own_fasta.read_text().replace("chr1", "pt"))
    pysam.merge("-u", str(folder / "both.bam"), str(bam), str(folder / "pt.sam"))
    return folder / "both.fa", folder / "both.bam"


def test_an_organelle_does_not_hide_that_the_reference_lacks_copies(tmp_path):
    design = {"contigs": (150_000,), "depth": 20, "identical_share": 0.8, "silent_share": 0.5, "absent_share": 0.5}
    fasta, bam = simulated(tmp_path, seed=4, **design)
    alone = placements(fasta, bam, tmp_path / "out.bam")
    placements(*with_organelle(fasta, bam), tmp_path / "out.bam")
    beside = scoring.score_placements(tmp_path / "out.bam", scoring.multiread_names(bam))
    assert beside.placed_and_right(0.9)[0] == pytest.approx(alone.placed_and_right(0.9)[0], rel=0.25)
    assert beside.placed_and_right(0.9)[1] >= 0.93


def test_a_contig_cut_out_of_a_library_does_not_attract_the_reads_of_the_others(tmp_path):
    fasta, bam = simulated(tmp_path, contigs=(60_000,) * 6, depth=20)
    part, output, is_from_there = tmp_path / "part.bam", tmp_path / "out.bam", []
    for contig in (f"chr{number}" for number in range(1, 7)):
        pysam.view("-u", "-e", f'rname == "{contig}"', "-o", str(part), str(bam), catch_stdout=False)
        placements(fasta, part, output)
        placed = pysam.view("-e", f'rname == "{contig}" && [rp] >= 0.9', str(output)).splitlines()
        is_from_there += [line.split(":")[1] == contig for line in placed]
    assert len(is_from_there) > 500
    assert np.mean(is_from_there) >= 0.99


def test_rice(shared, tmp_path):
    found = placements(shared / "rice/reference.fa", shared / "rice/reads.bam", tmp_path / "out.bam")
    assert_believable(found, 0.2)
    right = found.right[np.argsort(-found.posterior, kind="stable")]
    taken = np.arange(1, len(right) + 1)
    assert taken[right.cumsum() >= 0.9 * taken].max() >= 0.33 * found.multireads


def test_threads_and_chunks_change_no_byte(tmp_path, monkeypatch):
    fasta, bam = simulated(tmp_path, contigs=(30_000, 300, 20_000), depth=6, paired=True)
    monkeypatch.setattr(tiles, "TILE_BASES", 5000)

    def output(runtime):
        with Reference(fasta, runtime) as reference, open_alignments(bam, reference, runtime) as alignments:
            return b"".join(map(bytes, rescue_reads(alignments, reference, RescueOptions(min_posterior=0), runtime)))

    expected = output(Runtime())
    assert expected.count(b"rpf") > 100
    assert output(Runtime(2, chunk_sites=7, block_bytes=997)) == expected


def test_the_fit_finds_how_long_regions_are_and_how_methylated():
    generator = np.random.default_rng(1)
    contexts, high = generator.integers(5, size=60_000), (generator.random(60_000) < 3 / 300).cumsum() % 2 == 1
    methylated = generator.binomial(8, np.where(high & (contexts == 0), 0.75, 0.004))
    rows = np.ravel_multi_index((contexts, methylated, 8 - methylated), (5, 32, 32)).astype(np.uint32)
    regions = RegionTypeModel.fitted(Steps(rows, np.full_like(rows, 3)), Runtime())
    levels, shares = LEVELS @ regions.mixtures, regions.jump * regions.lengths / (regions.jump @ regions.lengths)
    assert levels @ shares == pytest.approx([0.75 * high.mean(), 0.004, 0.004, 0.004, 0.004], abs=0.04)
    assert shares[levels[0] > 0.6].sum() == pytest.approx(high.mean(), abs=0.1)
    assert regions.lengths @ shares < 400
