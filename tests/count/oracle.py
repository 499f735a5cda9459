"""The counting rules in plain Python. They go by each read's truth, and never see its flags or tags."""

from collections import Counter, defaultdict
from dataclasses import replace

from methstream.count.options import CountOptions
from tests.count.reads import BOTTOM, TOP, reverse_complement

ADAPTERS = "AGATCGGAAGAG", "CTGTCTCTTATA", "AAGTCGGAGGCC", "AAGTCGGATCGT"


def cytosines(sequence):
    """{0-based position: (strand, context, trinucleotide)} where the context is known."""
    padded = "NN" + "".join(base if base in "ACGT" else "N" for base in sequence.upper()) + "NN"
    sites = {}
    for position in range(len(sequence)):
        forward, backward = padded[position + 2 : position + 5], reverse_complement(padded[position : position + 3])
        for strand, bases in ((TOP, forward), (BOTTOM, backward)):
            if bases.startswith("CG"):
                sites[position] = (strand, "CG", bases)
            elif bases[0] == "C" and "N" not in bases:
                sites[position] = (strand, "CHG" if bases[2] == "G" else "CHH", bases)
    return sites


def without_adapter(genome, read, options):
    """The read with N for an end that spells an adapter and not the genome. The fragment's length is not known."""
    if options.keep_unconverted or (read.number and abs(read.mate_start - read.start) > 40):
        return read
    kinds = "".join(kind * length for length, kind in read.operations if kind in "M=XDNIS")
    reference = iter(genome[read.contig][read.start :].upper().ljust(len(kinds), "N"))
    beneath = [next(reference) if kind in "M=XDN" else "-" for kind in kinds]
    beneath = [own for own, kind in zip(beneath, kinds, strict=True) if kind not in "DN"]
    fits = [base == own or own + base in ("CT", "GA") for own, base in zip(beneath, read.bases, strict=True)]
    bases, step = (reverse_complement(read.bases), -1) if read.leftward else (read.bases, 1)
    clipped = len(kinds) - len(kinds[::step].rstrip("S"))
    for tail in range(min(clipped + 40, len(bases) - 1), 4, -1):
        start = bases[-tail:][:12]
        mismatches = min(sum(map(str.__ne__, start, adapter)) for adapter in ADAPTERS)
        if start[4] == "C" and mismatches <= len(start) // 10:
            masked = read.bases[::step][:-tail] + "N" * tail
            return read if fits[::step][-tail:][:12].count(False) < 2 else replace(read, bases=masked[::step])
    return read


def usable_bases(read, options):
    """(position, base, quality, distance from the 5' end) for the aligned bases that are not trimmed or poor."""
    mate = "r2" if read.number == 2 else "r1"
    trim_5prime, trim_3prime = (getattr(options, f"trim_{mate}_{end}prime") for end in (5, 3))
    sequenced_length = sum(length for length, kind in read.operations if kind in "M=XISH")
    position, index, from_left = read.start, 0, 0
    for length, kind in read.operations:
        for step in range(length if kind in "M=X" else 0):
            cycle = sequenced_length - 1 - (from_left + step) if read.leftward else from_left + step
            base, quality = read.bases[index + step], read.qualities[index + step] if read.qualities else 255
            is_trimmed = not trim_5prime <= cycle < sequenced_length - trim_3prime
            if not is_trimmed and quality >= options.min_base_quality and base != "N":
                yield position + step, base, quality, cycle
        position += length * (kind in "M=XDN")
        index += length * (kind in "M=XIS")
        from_left += length * (kind in "M=XISH")


def fragment_votes(reads, options):
    """Counter of (contig, position, strand of the fragment, base)."""
    seen = defaultdict(list)
    for read in reads:
        for position, base, quality, _ in usable_bases(read, options):
            seen[read.fragment, read.contig, position, read.strand].append((quality, base))
    votes = Counter()
    for (_, *place), bases in seen.items():
        best = {base for quality, base in bases if quality == max(bases)[0]}
        if len(best) == 1:
            votes[*place, best.pop()] += 1
    return votes


def expected_rows(genome, reads, options=None):
    """(contig, 1-based position, strand, methylated, total, trinucleotide) for each row."""
    options = options or CountOptions()
    votes = fragment_votes([without_adapter(genome, read, options) for read in reads], options)

    def counts(contig, position, site_strand, read_strand):
        retained, converted = (votes[contig, position, read_strand, b] for b in ("CT" if site_strand == TOP else "GA"))
        return retained, retained + converted

    def is_variant(contig, position, strand):
        retained, total = counts(contig, position, strand, BOTTOM if strand == TOP else TOP)
        return total >= max(options.min_opposite_depth, 1) and (total - retained) / total > options.max_variant_share

    rows = []
    for contig, sequence in genome.items():
        for position, (strand, context, bases) in cytosines(sequence).items():
            merged = options.merge_cg and context == "CG"
            if context not in options.contexts or (merged and strand == BOTTOM):
                continue
            members = [(position, strand), (position + 1, BOTTOM)] if merged else [(position, strand)]
            methylated, total = map(sum, zip(*(counts(contig, at, side, side) for at, side in members), strict=True))
            if any(is_variant(contig, *member) for member in members):
                methylated = total = 0
            if total >= options.min_depth:
                rows.append((contig, position + 1, "." if merged else strand, methylated, total, bases))
    return rows


def expected_mbias(genome, reads, options=None):
    """Counter of (read, context class, distance from the 5' end, 0 if methylated and 1 if not), all from 0."""
    sites = {contig: cytosines(sequence) for contig, sequence in genome.items()}
    calls, options = Counter(), options or CountOptions()
    for read in reads:
        for position, base, _, cycle in usable_bases(without_adapter(genome, read, options), options):
            strand, context, _ = sites[read.contig].get(position, ("", "", ""))
            shown = ("CT" if strand == TOP else "GA").find(base)
            if strand == read.strand and shown >= 0:
                calls[int(read.number == 2), ("CG", "CHG", "CHH").index(context), cycle, shown] += 1
    return calls
