import pytest

from methstream.cli import bamrescue
from methstream.errors import UsageError
from methstream.rescue.options import RescueOptions


def test_the_api_refuses_a_negative_cutoff_as_the_command_does():
    with pytest.raises(UsageError, match="--cutoff must be 0 or more"):
        RescueOptions(method="bam-abs", cutoff=-1)


@pytest.mark.parametrize("given", ["--cutoff 0.2", "--no-prior", "--snp-rate 0", "--cg-level 1", "--ch-level 0.02"])
def test_an_option_of_bam_abs_is_refused_without_it_even_at_its_default(capsys, given):
    assert bamrescue.main(["in.bam", "-T", "ref.fa", *given.split()]) == 2
    assert "need --method bam-abs" in capsys.readouterr().err


def test_the_output_may_not_replace_an_ambiguous_file(tmp_path, capsys):
    mates = [str(tmp_path / name) for name in ("R1.fq", "R2.fq")]
    assert (
        bamrescue.main(["in.bam", "-T", "ref.fa", "--bismark-genome", ".", "-o", mates[1], "--ambiguous", *mates]) == 2
    )
    assert "also reads or writes that file" in capsys.readouterr().err
