import pytest

from methstream.cli import cgcount


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--context", ","], "give one or more names"), (["-@", "-1"], "--threads counts the calling thread too")],
)
def test_a_bad_value_is_refused_with_its_reason(capsys, arguments, message):
    assert cgcount.main(["-T", "ref.fa", "reads.bam", *arguments]) == 2
    assert message in capsys.readouterr().err
