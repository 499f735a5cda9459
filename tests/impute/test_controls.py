"""EM-seq kits add lambda, which is unmethylated, and pUC19, which is methylated in CG."""

import pytest

from methstream import api
from methstream.errors import DataError

BASES = {"CG": "CGA", "CHG": "CAG", "CHH": "CAA"}
# By contig: its sites, and their methylated reads of 100 in CG and in the other contexts
CONTIGS = {"chr1": (900, 70, 1), "lambda": (600, 1, 1), "pUC19": (30, 97, 1), "unconverted": (30, 97, 97)}


@pytest.fixture(params=[["CG", "CHG", "CHH"], ["CG"]], ids=["all contexts", "CG alone"])
def path(request, tmp_path):
    with open(tmp_path / "a.CX", "w") as file:
        for contig, (sites, in_cg, in_ch) in CONTIGS.items():
            for row, context in enumerate(request.param * sites):
                reads = in_cg if context == "CG" else in_ch
                print(contig, 10 * row + 1, "+", reads, 100 - reads, context, BASES[context], sep="\t", file=file)
    return tmp_path / "a.CX"


def rate_of_hmmimpute(path, control):
    outcome = api.Outcome()
    list(api.impute(api.read_table(path), api.ImputeOptions(control=control, max_iter=2), outcome=outcome))
    return outcome.control_conversion_rate


def rate_of_mstats(path, control):
    return api.summarize(api.read_table(path), control)["all"].conversion_rate


@pytest.mark.parametrize("rate", [rate_of_hmmimpute, rate_of_mstats])
def test_a_methylated_spike_in_is_refused_alone_or_beside_lambda(path, rate):
    assert rate(path, ("lambda", "lambda")) == pytest.approx(0.99)
    for control in (("pUC19",), ("lambda", "pUC19"), ("pUC19", "lambda")):
        with pytest.raises(DataError, match="pUC19 shows C in 97% of its CG reads"):
            rate(path, control)


@pytest.mark.parametrize("path", [["CG", "CHG", "CHH"]], indirect=True)
@pytest.mark.parametrize("rate", [rate_of_hmmimpute, rate_of_mstats])
def test_failed_conversion_is_not_taken_for_it(path, rate):
    assert rate(path, ("unconverted", "lambda")) == pytest.approx(1 - (600 * 1 + 30 * 97) / 63_000)


def test_it_is_refused_in_a_coverage_file_of_cg(tmp_path):
    rows = [(name, at, m) for name, (sites, m, _) in CONTIGS.items() for at in range(1, 10 * sites, 10)]
    (tmp_path / "a.cov").write_text("".join(f"{name}\t{at}\t{at}\t{m}\t{m}\t{100 - m}\n" for name, at, m in rows))
    assert rate_of_mstats(tmp_path / "a.cov", ("lambda",)) == pytest.approx(0.99)
    with pytest.raises(DataError, match="pUC19 shows C in 97%"):
        rate_of_mstats(tmp_path / "a.cov", ("lambda", "pUC19"))
