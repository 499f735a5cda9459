"""Each kind of evidence alone, on a repeat with two copies."""

import random

import pytest

COPIES = {"one": 2000, "one2": 3000}  # where the repeat starts
LENGTH, READ = 600, 50


@pytest.fixture
def repeat(bench):
    bases = bench.genome["one"][2000 : 2000 + LENGTH]
    bench.genome["one2"] = bench.genome["one2"][:3000] + bases + bench.genome["one2"][3000 + LENGTH :]
    bench.write_genome()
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

    def placed(self, **options):
        """(contig, posterior) by name."""
        records = self.bench.run(self.lines, min_posterior=0, **options).records
        return {r.query_name: (r.reference_name, r.get_tag("rp")) for r in records if r.has_tag("rp")}


def methylated(offset):
    """Two cytosines in three, since a molecule that keeps them all looks unconverted."""
    return offset * 2654435761 >> 9 & 255 < 170


def always(_):
    return True


def never(_):
    return False


def is_sure_of(contig, placement):
    return placement[0] == contig and placement[1] > 0.9


FLANKS = [*range(-1500, -READ, 10), *range(LENGTH, LENGTH + 1000, 10)]


@pytest.mark.parametrize(("reaching_in", "is_placed"), [(range(-45, -1, 2), True), ((), False)])
def test_the_neighbourhood_decides_only_if_unique_reads_reach_into_the_repeat(repeat, reaching_in, is_placed):
    flanks = [offset for offset in FLANKS if not -100 < offset < LENGTH + 50]
    repeat.add_unique("one", [*flanks, *reaching_in], methylated)
    repeat.add_unique("one2", [*flanks, *reaching_in], never)
    repeat.add_multiread("edge", 0, never)
    repeat.add_multiread("high", 50, methylated)
    repeat.add_multiread("low", 50, never)
    placed = repeat.placed()
    assert is_sure_of("one", placed["high"]) == is_placed
    assert placed["low"][1] > 0.6 and placed["low"][0] == "one2" if is_placed else placed["low"][1] < 0.9


def test_a_variant_in_unique_reads_decides(repeat):
    site = repeat.bench.genome["one"].index("A", 2020) - 2000
    repeat.add_unique("one", range(6), never)
    repeat.add_unique("one2", range(6), never, {site: "G"})
    repeat.add_multiread("variant", 5, never, {site: "G"})
    repeat.add_multiread("plain", 5, never)
    placed = repeat.placed()
    assert is_sure_of("one2", placed["variant"])
    assert is_sure_of("one", placed["plain"])


@pytest.mark.parametrize(("with_own_allele", "is_placed"), [(12, True), (3, False), (0, False)])
def test_a_base_of_the_reference_decides_only_if_its_share_of_the_reads_show_it(repeat, with_own_allele, is_placed):
    for contig in COPIES:
        repeat.add_unique(contig, FLANKS, never)
    genome = repeat.bench.genome
    site = genome["one"].index("A", 2300) - 2000
    genome["one2"] = genome["one2"][: 3000 + site] + "G" + genome["one2"][3001 + site :]
    repeat.bench.write_genome()
    for number in range(24):
        repeat.add_multiread(f"m{number}", site - number, never, {site: "G" if number < with_own_allele else "A"})
    assert is_sure_of("one", repeat.placed()["m23"]) == is_placed


@pytest.mark.parametrize("masked", ["A", "C"])
def test_masked_bases_are_no_evidence_for_either_copy(repeat, masked):
    for contig in COPIES:
        repeat.add_unique(contig, range(-45, 10, 2), never)
    repeat.add_multiread("plain", 5, never)
    repeat.add_multiread("odd", 5, lambda offset: offset < 30 and masked == "C")
    genome = repeat.bench.genome
    genome["one"] = genome["one"][:2005] + genome["one"][2005:2030].replace(masked, "N") + genome["one"][2030:]
    repeat.bench.write_genome()
    assert [posterior < 0.6 for _, posterior in repeat.placed().values()] == [True, True]


def test_a_place_without_reads_loses_in_a_targeted_library(repeat):
    repeat.add_unique("one2", range(-200, -1), never)
    for number in range(5):
        repeat.add_multiread(f"m{number}", number, never)
    assert all(is_sure_of("one2", placement) for placement in repeat.placed().values())


def test_alike_copies_stay_tied_however_many_reads_agree(repeat):
    for number in range(60):
        repeat.add_multiread(f"m{number}", 10 * (number % 5), methylated if number % 2 else never)
    placed = repeat.placed().values()
    assert {posterior for _, posterior in placed} == {0.5}
    assert {contig for contig, _ in placed} == {*COPIES}


ACROSS = range(-1500, LENGTH + 1000, 5)


def test_one_unconverted_molecule_does_not_draw_the_others_to_its_copy(repeat):
    for contig in COPIES:
        repeat.add_unique(contig, FLANKS, never)
    repeat.add_unique("one", [-5], always)
    repeat.add_multiread("unconverted", 0, always)
    repeat.add_multiread("plain", 0, never)
    assert {posterior for _, posterior in repeat.placed().values()} == {0.5}


def test_pcr_copies_of_a_unique_read_are_one_witness(repeat):
    for contig in COPIES:
        repeat.add_unique(contig, ACROSS, never)
    repeat.add_multiread("odd", 100, methylated)
    repeat.add_unique("one", [100], methylated)
    once = repeat.placed()
    repeat.add_unique("one", [100] * 20, methylated)
    assert repeat.placed()["odd"] == pytest.approx(once["odd"], abs=0.01)


@pytest.mark.parametrize(("unmethylated_one_in", "is_placed"), [(1000, True), (3, False)])
def test_methylation_places_no_read_at_a_copy_of_two_kinds_of_molecule(repeat, unmethylated_one_in, is_placed):
    for number, offset in enumerate(ACROSS, 1):
        repeat.add_unique("one", [offset], methylated if number % unmethylated_one_in else never)
    repeat.add_unique("one2", ACROSS, never)
    repeat.add_multiread("high", 100, methylated)
    repeat.add_multiread("low", 100, never)
    placed = repeat.placed()
    assert placed["high"][0] == "one"
    assert [posterior > 0.9 for _, posterior in placed.values()] == [is_placed] * 2


def test_methylation_places_no_read_at_a_partly_methylated_copy(repeat):
    """Its more methylated molecules alone would be placed, and raise its level."""
    draw = random.Random(1).random
    repeat.add_unique("one", ACROSS, lambda _: draw() < 0.4)
    repeat.add_unique("one2", ACROSS, never)
    repeat.add_multiread("high", 100, methylated)
    repeat.add_multiread("low", 100, never)
    placed = repeat.placed()
    assert is_sure_of("one2", placed["low"])
    assert placed["high"][0] == "one" and placed["high"][1] < 0.9


@pytest.mark.parametrize(("strangers", "is_placed"), [(0, True), (100, False)])
def test_reads_that_suit_no_copy_keep_their_like_from_the_copy_that_is_less_known(repeat, strangers, is_placed):
    repeat.add_unique("one", range(-1500, LENGTH + 1000, 5), never)
    repeat.add_unique("one2", range(-1500, 100, 5), never)
    repeat.add_unique("one2", range(LENGTH - 100, LENGTH + 1000, 5), methylated)
    for number in range(strangers):
        repeat.add_multiread(f"stranger{number}", number % 50, methylated)
    repeat.add_multiread("high", LENGTH - 200, methylated)
    assert is_sure_of("one2", repeat.placed()["high"]) == is_placed


@pytest.mark.parametrize(("methylated_copies", "is_placed"), [(1, True), (2, False), (20, False)])
def test_depth_shows_a_missing_copy_that_is_just_like_a_listed_one(repeat, methylated_copies, is_placed):
    reaching_in = [offset for offset in ACROSS if not 0 <= offset <= LENGTH - READ]
    repeat.add_unique("one", reaching_in, methylated)
    repeat.add_unique("one2", reaching_in, never)
    for copy, kept in enumerate([never] + [methylated] * methylated_copies):
        for offset in range(0, LENGTH - READ, 5):
            changes = {offset + 20 + copy: "N"} if copy > 1 else {}  # or they would be PCR copies
            repeat.add_multiread(f"{copy}:{offset}", offset + copy % 5, kept, changes)
    assert is_sure_of("one", repeat.placed()["1:0"]) == is_placed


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
    bench.write_genome()
    lines = [f"r {flag} {contig} 191 0 10M * 0 0 ATATATATAT *" for flag, contig in ((0, "one"), (256, "one2"))]
    (record,) = bench.run(lines, min_posterior=0).records
    assert record.get_tag("rp") == 0.5
