"""The likelihoods of docs/methods/rescue-model.md, read by read in plain Python."""

import math
from collections import Counter, defaultdict

import numpy as np

LEVELS = np.array([0.004, 0.03, 0.15, 0.35, 0.55, 0.75, 0.9, 0.98])
COMPLEMENT = str.maketrans("ACGT", "TGCA")
CONVERSIONS = ("CT", "GA")  # on the top and the bottom strand


def is_unconverted(reference, strand, bases):
    chh = [
        base
        for position, base, quality in bases
        if quality >= 15 and reference[position] == "CG"[strand] and context_of(reference, position) >= 3
    ]
    return len(chh) >= 5 and chh.count("CG"[strand]) >= 0.85 * len(chh)


def laid_bases(read):
    """(position, base, quality) of each, and where they end. The leftmost mate stops where the other starts."""
    start, mate = read.reference_start, read.next_reference_start
    leftmost = read.is_proper_pair and (start < mate or (start == mate and read.is_read2))
    end = min(read.reference_end, mate) if leftmost else read.reference_end
    bases = [
        (position, read.query_sequence[index], read.query_qualities[index])
        for index, position in read.get_aligned_pairs(matches_only=True)
        if position < end and read.query_sequence[index] != "N"
    ]
    return bases, end


def piled(genome, reads):
    """Counts of (strand, base) by (contig, position)."""
    pile, molecules = defaultdict(Counter), set()
    for read in reads:
        start, strand, (bases, end) = read.reference_start, int(read.get_tag("YD") == "r"), laid_bases(read)
        molecule = read.reference_id, start, end, strand, *(at for at, base, _ in bases if base == "CG"[strand])
        if molecule not in molecules and not is_unconverted(genome[read.reference_id], strand, bases):
            for position, base, quality in bases:
                pile[read.reference_id, position][strand, base] += quality >= 15
        molecules.add(molecule)
    return pile


def fits(strand, allele, base):
    return base == allele or allele + base == CONVERSIONS[strand]


def misread(quality):
    error = 0.0005 + 10 ** (-quality / 10)
    return error / 3 / (1 - error)


def sides_in(column, reference, allele):
    """The reads with the allele, and those against it."""
    sides = Counter()
    for (side, seen), count in column.items():
        sides[fits(side, allele, seen) - fits(side, reference, seen)] += count
    return sides[1], sides[-1]


def priors_from_multireads(with_it, against, places, fair_share):
    """Of the other copies' allele, on one chromosome and on both."""
    own = fair_share / max(places, 2)
    none = own**against * (1 - own) ** with_it
    one, both = 0.05 * (own / 2) ** against * (1 - own / 2) ** with_it, 0.05 * 0.003**against
    anywhere = min(0.01, 0.04 / places) * (with_it > 0)
    return fair_share * one / max(none, one, both), fair_share * both / max(none, one, both) + anywhere


def base_score(column, multireads, family, reference, strand, base, quality):
    """`family` is the number of places, and the fair share of this one."""
    if reference == "N":
        return 0
    at_odds = sum(count for (side, seen), count in column.items() if not fits(side, reference, seen))
    if fits(strand, reference, base) and 6 * at_odds <= column.total():
        return 0
    odds = {reference: 1}
    for allele in set("ACGT") - {reference}:
        priors = np.full(2, 0.0004 if {allele, reference} in ({"A", "G"}, {"C", "T"}) else 0.0002)
        if fits(strand, allele, base) and not fits(strand, reference, base):
            priors += priors_from_multireads(*sides_in(multireads, reference, allele), *family)
        with_it, against = sides_in(column, reference, allele)
        none, (one, both) = 0.003**with_it, priors * [0.5 ** (with_it + against), 0.003**against]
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
        self.genome, self.pile, self.regions = genome, piled(genome, unique_reads), regions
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

    def fixed_score(self, candidate, others, fair_share, blind=False):
        """`others` are the candidates that start in its tile."""
        contig, strand, score = candidate["contig"], candidate["strand"], 0
        multireads, family = defaultdict(Counter), (candidate["places"] + candidate["missing"], fair_share)
        for other in others:
            for position, base, quality in other["bases"]:
                multireads[position][other["strand"], base] += quality >= 15 and not other["duplicate"]
        for position, base, quality in candidate["bases"]:
            without_own = multireads[position] - Counter({(strand, base): quality >= 15})
            columns = self.pile[contig, position], without_own
            shown = base.replace(*CONVERSIONS[strand]) if blind else base
            score += base_score(*columns, family, self.genome[contig][position], strand, shown, quality)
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

    def mismatches(self, candidate):
        reference, strand = self.genome[candidate["contig"]], candidate["strand"]
        return sum(
            quality >= 15 and reference[position] != "N" and not fits(strand, reference[position], base)
            for position, base, quality in candidate["bases"]
        )

    def like_pattern(self, candidate, levels):
        score = 0
        for site, (methylated, quality) in self.calls(candidate).items():
            level = levels[self.sites[site]["context"]]
            agrees = level if methylated else 1 - level
            score += math.log(agrees + (1 - agrees) * misread(quality))
        return score

    def spanned(self, candidate):
        covered = range(candidate["position"], candidate["position"] + len(candidate["calls"]))
        return sorted({self.site_of[place] for at in covered if (place := (candidate["contig"], at)) in self.site_of})

    def transitions(self, site):
        stay = np.exp(-site["gap"] / self.regions.lengths) * (site["gap"] < 127)
        return np.diag(stay) + np.outer(1 - stay, self.regions.jump)

    def joint(self, site):
        """[type, level]: the chance of the level, and of the site's reads."""
        unmethylated, methylated = site["reads"]
        if (depth := unmethylated + methylated) > 31:
            methylated = (methylated * 31 + depth // 2) // depth
            unmethylated = 31 - methylated
        return self.regions.mixtures[site["context"]].T * LEVELS**methylated * (1 - LEVELS) ** unmethylated

    def emission(self, site):
        likelihoods = self.joint(site).sum(axis=1)
        return np.maximum(likelihoods / likelihoods.max(), 1e-4)

    def means(self, candidate):
        """Over its sites: the posterior of each type, and the depth."""
        steps = [self.transitions(site) * self.emission(site) for site in self.sites]
        forward, backward = [self.regions.jump], [np.ones(8)]
        for ahead, back in zip(steps, reversed(steps), strict=True):
            forward.append(forward[-1] @ ahead / (forward[-1] @ ahead).sum())
            backward.append(back @ backward[-1] / (back @ backward[-1]).sum())
        joint = (np.array(forward) * backward[::-1])[1:]
        depths = [sum(site["reads"]) for site in self.sites]
        return np.column_stack([joint / joint.sum(axis=1, keepdims=True), depths])[self.spanned(candidate)].mean(axis=0)

    def like_genome(self, candidate):
        """The likelihood of the calls alone, from the types' shares of the genome at the candidate's first site."""
        calls, message = self.calls(candidate), self.regions.jump * self.regions.lengths
        message /= message.sum()
        for number in self.spanned(candidate):
            site = self.sites[number]
            message = message @ self.transitions(site)
            if number in calls:
                level = LEVELS @ self.regions.mixtures[site["context"]]
                agrees = level if calls[number][0] else 1 - level
                message *= agrees + (1 - agrees) * misread(calls[number][1])
        return math.log(message.sum())

    def like_place(self, candidate):
        """The whole chain's likelihood with the candidate's calls over that without."""
        calls, score = self.calls(candidate), 0
        messages = np.tile(self.regions.jump, (2, 1))  # without and with
        for number, site in enumerate(self.sites):
            messages, joint = messages @ self.transitions(site) * self.emission(site), self.joint(site)
            if number in calls:
                level = joint @ LEVELS / joint.sum(axis=1)
                agrees = level if calls[number][0] else 1 - level
                messages[1] *= agrees + (1 - agrees) * misread(calls[number][1])
            without, with_calls = totals = messages.sum(axis=1)
            score += math.log(with_calls / without)
            messages /= totals[:, None]
        return score
