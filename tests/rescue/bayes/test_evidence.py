"""Each kind of evidence alone, on a repeat with two copies."""

from functools import partial

import pytest

from methstream.rescue import bayes

COPIES = {"one": 2000, "one2": 3000}  # where the repeat starts
LENGTH, READ = 600, 50


@pytest.fixture
def repeat(bench):
    bases = bench.genome["one"][2000 : 2000 + LENGTH]
    bench.genome["one2"] = bench.genome["one2"][:3000] + bases + bench.genome["one2"][3000 + LENGTH :]
    bench.fasta.write_text("".join(f">{name}\n{bases}\n" for name, bases in bench.genome.items()))
    return Repeat(bench)


class Repeat:
    """Top-strand reads, at offsets from the start of the repeat. `kept` says which offsets are methylated."""

    def __init__(self, bench):
        self.bench, self.lines = bench, []

    def bases(self, contig, offset, kept, changes=None):
        reference = enumerate(self.bench.genome[contig][COPIES[contig] + offset :][:READ], offset)
        return "".join((changes or {}).get(at, "T" if base == "C" and not kept(at) else base) for at, base in reference)

    def add(self, name, flag, contig, offset, mapq, bases, rest="* 0 0", tags=""):
        start = COPIES[contig] + offset + 1
        self.lines.append(f"{name} {flag} {contig} {start} {mapq} {READ}M {rest} {bases} {'I' * READ} {tags}")

    def add_unique(self, contig, offsets, kept, changes=None):
        for offset in offsets:
            self.add(f"u{len(self.lines)}", 0, contig, offset, 60, self.bases(contig, offset, kept, changes))

    def add_multiread(self, name, offset, kept, changes=None, flag=0, tags=""):
        for number, contig in enumerate(COPIES):
            self.add(name, flag + 256 * number, contig, offset, 0, self.bases(contig, offset, kept, changes), tags=tags)

    def placed(self, **settings):
        """(contig, posterior) by name."""
        records = self.bench.run(self.lines, min_posterior=0, scorer=partial(bayes.score, **settings)).records
        return {r.query_name: (r.reference_name, r.get_tag("rp")) for r in records if r.has_tag("rp")}

    def scores(self, **settings):
        return [
            each["score"] for each in self.bench.run(self.lines, scorer=partial(bayes.score, **settings)).candidates
        ]


def always(_):
    return True


def never(_):
    return False


def is_sure_of(contig, placement):
    return placement[0] == contig and placement[1] > 0.9


FLANKS = [*range(-1500, -READ, 10), *range(LENGTH, LENGTH + 1000, 10)]


def test_the_neighbourhood_decides_where_no_unique_read_lies(repeat):
    repeat.add_unique("one", FLANKS, always)
    repeat.add_unique("one2", FLANKS, never)
    repeat.add_multiread("high", 10, always)
    repeat.add_multiread("low", LENGTH - READ - 10, never)
    placed = repeat.placed()
    assert is_sure_of("one", placed["high"])
    assert is_sure_of("one2", placed["low"])


def test_a_variant_in_unique_reads_decides(repeat):
    site = repeat.bench.genome["one"].index("A", 2020) - 2000
    repeat.add_unique("one", [0] * 6, never)
    repeat.add_unique("one2", [0] * 6, never, {site: "G"})
    repeat.add_multiread("variant", 5, never, {site: "G"})
    repeat.add_multiread("plain", 5, never)
    placed = repeat.placed()
    assert is_sure_of("one2", placed["variant"])
    assert is_sure_of("one", placed["plain"])


def test_a_place_without_reads_loses_in_a_targeted_library(repeat):
    repeat.add_unique("one2", [*range(-200, -READ)] * 2, never)
    for number in range(5):
        repeat.add_multiread(f"m{number}", number, never)
    assert all(is_sure_of("one2", placement) for placement in repeat.placed().values())


def test_alike_copies_stay_tied_however_many_reads_agree(repeat):
    for number in range(60):
        repeat.add_multiread(f"m{number}", 10 * (number % 5), always if number % 2 else never)
    placed = repeat.placed().values()
    assert {posterior for _, posterior in placed} == {0.5}
    assert {contig for contig, _ in placed} == {*COPIES}


def scattered(parity):
    return lambda at: at * 2654435761 >> 7 & 1 == parity


def add_phased_copies(repeat, **settings):
    """The copies differ site by site, so only a chain of overlapping reads can carry that inwards from the edge."""
    for parity, contig in enumerate(COPIES):
        repeat.add_unique(contig, range(-1500, -1, 8), scattered(parity))
        for offset in range(10, 110, 5):
            repeat.add_multiread(f"{contig}-{offset}", offset, scattered(parity), **settings)


def test_sure_reads_inform_those_that_overlap_them(repeat):
    add_phased_copies(repeat)
    assert all(is_sure_of(contig, repeat.placed()[f"{contig}-70"]) for contig in COPIES)
    assert repeat.placed(later_rounds=())["one-70"][1] == 0.5


@pytest.mark.parametrize("settings", [{"flag": 1024}, {"tags": "NH:i:3"}], ids=["duplicates", "cut lists"])
def test_some_reads_never_vote(repeat, settings):
    add_phased_copies(repeat, **settings)
    placed = repeat.placed()
    assert placed["one-10"][1] > 0.65
    assert placed["one-70"][1] <= 0.5


def test_a_read_does_not_inform_itself(repeat):
    for parity, contig in enumerate(COPIES):
        repeat.add_unique(contig, range(-1500, -1, 8), scattered(parity))
    repeat.add_multiread("lone", 20, scattered(0))
    after_votes = repeat.scores(later_rounds=(0.9, 0.9), with_coverage=False)
    assert after_votes[1] < -3
    assert after_votes == pytest.approx(repeat.scores(later_rounds=()), abs=0.01)


def test_a_read_is_no_coverage_for_itself(repeat):
    site = repeat.bench.genome["one"].index("A", 2020) - 2000
    bases = repeat.bases("one", 5, never)
    genome, differing = repeat.bench.genome, COPIES["one2"] + site
    genome["one2"] = genome["one2"][:differing] + "G" + genome["one2"][differing + 1 :]
    repeat.bench.fasta.write_text("".join(f">{name}\n{sequence}\n" for name, sequence in genome.items()))
    repeat.add("lone", 0, "one", 5, 0, bases)
    repeat.add("lone", 256, "one2", 5, 0, bases)
    scores = repeat.scores()
    assert scores[1] < -3
    assert scores == pytest.approx(repeat.scores(with_coverage=False), abs=0.01)


def test_the_rounds_are_a_check_two_votes_at_95_percent_and_a_check(repeat):
    add_phased_copies(repeat)
    assert repeat.scores() == repeat.scores(later_rounds=(None, 0.95, 0.95, None))
    assert repeat.scores() != repeat.scores(later_rounds=(None, 0.8, 0.8, None))


def test_an_odd_read_does_not_go_to_the_copy_that_is_merely_less_known(repeat):
    repeat.add_unique("one", range(-1500, LENGTH + 1000, 10), always)
    repeat.add_unique("one", range(-1990, -1550, 5), never)
    repeat.add_multiread("odd", 300, lambda at: at < 340)
    for number in range(80):
        repeat.add_multiread(f"m{number}", 260 + number, always)
    assert is_sure_of("one2", repeat.placed(later_rounds=(0.9, 0.9), with_coverage=False)["odd"])
    assert not is_sure_of("one2", repeat.placed(with_coverage=False)["odd"])


def test_the_usual_fragment_length_decides_between_tandem_places(repeat):
    for offset in range(-1500, -300, 10):
        start = COPIES["one"] + offset + 1
        repeat.add(f"u{offset}", 99, "one", offset, 60, repeat.bases("one", offset, never), f"= {start + 150} 200")
        repeat.add(f"u{offset}", 147, "one", offset + 150, 60, "N" * READ, f"= {start} -200")
    repeat.add("pair", 99, "one", 0, 60, repeat.bases("one", 0, never), "= 2251 300")
    repeat.add("pair", 147, "one", 250, 0, "N" * READ, "= 2001 -300")
    repeat.add("pair", 147 + 256, "one", 150, 0, "N" * READ, "= 2001 -200")
    records = repeat.bench.run(repeat.lines).records
    assert [record.template_length for record in records if record.query_name == "pair"] == [200, -200]


def test_places_with_no_cytosine_near_them_are_tied(bench):
    bench.genome = dict.fromkeys(bench.genome, "AT" * 100)
    bench.fasta.write_text("".join(f">{name}\n{bases}\n" for name, bases in bench.genome.items()))
    lines = [f"r {flag} {contig} 191 0 10M * 0 0 ATATATATAT *" for flag, contig in ((0, "one"), (256, "one2"))]
    (record,) = bench.run(lines, min_posterior=0).records
    assert record.get_tag("rp") == 0.5
