"""The first round and the voting of docs/rescue-model.md, read by read in plain Python."""

import math
from collections import Counter, defaultdict

import numpy as np

LEVELS = np.array([0.004, 0.03, 0.15, 0.35, 0.55, 0.75, 0.9, 0.98])
EVIDENCE_WEIGHT = 0.85
COMPLEMENT = str.maketrans("ACGT", "TGCA")
CONVERSIONS = ("CT", "GA")  # on the top and the bottom strand


def piled(reads):
    """Counts of (strand, base) by (contig, position). The leftmost mate stops where the other starts."""
    pile = defaultdict(Counter)
    for read in reads:
        start, mate = read.reference_start, read.next_reference_start
        leftmost = read.is_proper_pair and (start < mate or (start == mate and read.is_read2))
        for index, position in read.get_aligned_pairs(matches_only=True):
            base = read.query_sequence[index]
            if base != "N" and read.query_qualities[index] >= 15 and not (leftmost and position >= mate):
                pile[read.reference_id, position][int(read.get_tag("YD") == "r"), base] += 1
    return pile


def fits(strand, allele, base):
    return base == allele or allele + base == CONVERSIONS[strand]


def misread(quality):
    error = 0.0005 + 10 ** (-quality / 10)
    return error / 3 / (1 - error)


def base_score(column, reference, strand, base, quality):
    if reference == "N":
        return math.log(0.25)
    at_odds = sum(count for (side, seen), count in column.items() if not fits(side, reference, seen))
    if fits(strand, reference, base) and 6 * at_odds <= column.total():
        return 0
    odds = {reference: 1}
    for allele in set("ACGT") - {reference}:
        sides = Counter()
        for (side, seen), count in column.items():
            sides[fits(side, allele, seen) - fits(side, reference, seen)] += count
        prior = 0.0004 if {allele, reference} in ({"A", "G"}, {"C", "T"}) else 0.0002
        none, one, both = 0.003 ** sides[1], prior * 0.5 ** (sides[1] + sides[-1]), prior * 0.003 ** sides[-1]
        odds[allele] = (both + one / 2) / (none + one / 2)
    shown = {allele: 0.5 if allele == CONVERSIONS[strand][0] != reference else 1 for allele in odds}
    chances = (share * (shown[a] if fits(strand, a, base) else misread(quality)) for a, share in odds.items())
    return math.log(sum(chances) / sum(odds.values()))


def context_of(bases, position):
    padded = f"NN{bases}NN"
    after = padded[position + 3 : position + 5]
    second, third = after if bases[position] == "C" else padded[position : position + 2].translate(COMPLEMENT)[::-1]
    return 0 if second == "G" else {"AG": 1, "TG": 1, "CG": 2, "AA": 3, "TA": 3}.get(second + third, 4)


class Chain:
    """Contigs so short that every cytosine is near a candidate."""

    def __init__(self, genome, unique_reads, regions, tied):
        self.genome, self.pile, self.regions = genome, piled(unique_reads), regions
        self.site_of, self.sites = {}, []
        for contig, bases in enumerate(genome):
            last = -math.inf
            for position, base in enumerate(bases):
                if base not in "CG":
                    continue
                if not (tied and bases[position - 1 : position + 1] == "CG"):
                    self.sites.append({"context": context_of(bases, position), "gap": position - last, "reads": [0, 0]})
                    last = position
                self.site_of[contig, position] = len(self.sites) - 1
                strand = "CG".index(base)
                for methylated, seen in enumerate(reversed(CONVERSIONS[strand])):
                    self.sites[-1]["reads"][methylated] += self.pile[contig, position][strand, seen]

    def fixed_score(self, candidate):
        contig, strand = candidate["contig"], candidate["strand"]
        score = sum(
            base_score(self.pile[contig, position], self.genome[contig][position], strand, base, quality)
            for position, base, quality in candidate["bases"]
        )
        unaligned, gaps = candidate["clipped"] + candidate["inserted"], candidate["inserted"] + candidate["deleted"]
        return score - 1.386 * unaligned - 0.693 * gaps - 8 * candidate["indels"] - 4.6 * candidate["conflicts"]

    def calls(self, candidate):
        """(methylated, quality) by site."""
        contig, (kept, converted) = candidate["contig"], CONVERSIONS[candidate["strand"]]
        return {
            self.site_of[contig, position]: (base == kept, quality)
            for position, base, quality in candidate["bases"]
            if self.genome[contig][position] == kept and base in (kept, converted)
        }

    def methylation_score(self, candidate, voters):
        """The whole chain's likelihood with the candidate's calls over that without, given the votes of the others."""
        counts = np.array([site["reads"] for site in self.sites])
        for voter in voters:
            for site, (methylated, quality) in self.calls(voter).items():
                counts[site, int(methylated)] += quality >= 15 and voter is not candidate
        calls, score = self.calls(candidate), 0
        messages = np.tile(self.regions.jump, (2, 1))  # without and with
        for number, (site, (unmethylated, methylated)) in enumerate(zip(self.sites, counts, strict=True)):
            if (depth := unmethylated + methylated) > 31:
                methylated = (methylated * 31 + depth // 2) // depth
                unmethylated = 31 - methylated
            stay = np.exp(-site["gap"] / self.regions.lengths) * (site["gap"] < 127)
            messages = messages * stay + np.outer(messages @ (1 - stay), self.regions.jump)
            joint = self.regions.mixtures[site["context"]].T * LEVELS**methylated * (1 - LEVELS) ** unmethylated
            messages *= np.maximum(joint.sum(axis=1) / joint.sum(axis=1).max(), 1e-4)
            if number in calls:
                level = joint @ LEVELS / joint.sum(axis=1)
                agrees = level if calls[number][0] else 1 - level
                messages[1] *= agrees + (1 - agrees) * misread(calls[number][1])
            without, with_calls = totals = messages.sum(axis=1)
            score += math.log(with_calls / without)
            messages /= totals[:, None]
        return score
