"""A small random genome, its cytosines in plain Python, and each tool's way of writing them."""

import random
from typing import NamedTuple

from methstream.contexts import TRINUCLEOTIDES
from methstream.runtime import Runtime
from methstream.tables.reader import read_table


class Row(NamedTuple):
    contig: str
    position: int
    strand: str
    bases: str
    m: int = 0
    n: int = 0

    @property
    def context(self):
        return "CG" if self.bases[1] == "G" else "CHG" if self.bases[2] == "G" else "CHH"


def random_genome(seed, lengths):
    rng = random.Random(seed)
    return {name: "".join(rng.choices("ACGTN", (30, 20, 20, 30, 1), k=size)) for name, size in lengths.items()}


def reverse_complement(bases):
    return bases.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def cytosines(genome):
    rows = []
    for name, sequence in genome.items():
        padded = f"NN{sequence}NN"
        for index, base in enumerate(sequence):
            bases = padded[index + 2 : index + 5] if base == "C" else reverse_complement(padded[index : index + 3])
            if base in "CG" and (bases[1] == "G" or "N" not in bases):
                rows.append(Row(name, index + 1, "+" if base == "C" else "-", bases))
    return rows


def with_reads(rows, seed=0, share=0.7):
    rng = random.Random(seed)
    depths = [(row, rng.randint(1, 40)) for row in rows if rng.random() < share]
    return [row._replace(m=rng.randint(0, n), n=n) for row, n in depths]


GENOME = random_genome(1, {"chr1": 500, "2": 3, "scaffold_with_a_rather_long_name": 300, "chrC": 200})
CYTOSINES = cytosines(GENOME)
ROWS = with_reads(CYTOSINES)
CG_ROWS = [row for row in ROWS if row.context == "CG"]


def forward_five(r):
    return f"NN{GENOME[r.contig]}NN"[r.position - 1 : r.position + 4]


def own_five(r):
    return forward_five(r) if r.strand == "+" else reverse_complement(forward_five(r))


def base(r):
    return "C" if r.strand == "+" else "G"


def bed(r, width=1):
    return f"{r.contig} {r.position - 1} {r.position - 1 + width}"


def bed9(r, name):
    return f"{bed(r)} {name} {r.n} {r.strand} {r.position - 1} {r.position} 255,0,0"


def percent_and_counts(r):
    return f"{100 * r.m // r.n} {r.m} {r.n - r.m}"


def atcg_counts(r):
    return f"1 {r.n - r.m} {r.m} 0 0 3 0 7 0 0" if r.strand == "+" else f"0 2 0 9 0 {r.n - r.m} 1 0 {r.m} 0"


def dnmtools_context(r):
    return {"CG": "CpG", "CHH": "CHH"}.get(r.context, "CCG" if r.bases == "CCG" else "CXG") + "x" * (r.n == 7)


def methratio(r, context):
    return f"{r.contig} {r.position} {r.strand} {context} {r.m / r.n:.3f} 1.50 {r.m} {r.n} NA NA 0.000 0.900"


def cx(r):
    return f"{r.contig} {r.position} {r.strand} {r.m} {r.n - r.m} {r.context} {r.bases}"


def called(r):
    return f"{r.contig} {r.position} {r.strand} {r.context} {r.m} {r.n}"


CALLED = "seqnames start strand context counts.methylated counts.total posteriorMax"
METHRATIO = "chr pos strand context ratio eff_CT_count C_count CT_count rev_G_count rev_GA_count CI_lower CI_upper"
GEMBS = "Contig Pos0 Pos1 Ref s:Call s:Flags s:Meth s:non_conv s:conv s:support_call s:total"

# For each dialect: the name of its format, its header, and its row, with spaces for tabs.
DIALECTS = {
    "cx": ("cx", "", cx),
    "cx --ffs": ("cx", "", lambda r: cx(r) + (" CAGA CAGAT CAGATT" if r.position > 9 else " CAGA  ")),
    "cx --zero_based": ("cx-zero", "", lambda r: cx(r._replace(position=r.position - 1))),
    "cgmap": (
        "cgmap",
        "",
        lambda r: f"{r.contig} {base(r)} {r.position} {r.context} {r.bases[:2]} {round(r.m / r.n, 2)} {r.m} {r.n}",
    ),
    "atcgmap": (
        "atcgmap",
        "",
        lambda r: f"{r.contig} {base(r)} {r.position} {r.context} {r.bases[:2]} {atcg_counts(r)} {r.m / r.n:.2f}",
    ),
    "allc": ("allc", "", lambda r: f"{r.contig} {r.position} {r.strand} {r.bases} {r.m} {r.n} 1"),
    "allc, six columns": ("allc", "", lambda r: f"{r.contig} {r.position} {r.strand} {r.bases} {r.m} {r.n}"),
    "allc, NOMe": ("allc", "", lambda r: f"{r.contig} {r.position} {r.strand} {own_five(r)[1:]} {r.m} {r.n} 1 1,2 0,0"),
    "coverage": ("coverage", "", lambda r: f"{r.contig} {r.position} {r.position} {100 * r.m / r.n} {r.m} {r.n - r.m}"),
    "coverage, zero": ("coverage-zero", "", lambda r: f"{bed(r)} {percent_and_counts(r)}"),
    "methylkit": (
        "methylkit",
        "chrBase chr base strand coverage freqC freqT",
        lambda r: f"x.{r.position} {r.contig} {r.position} {'FR'[r.strand == '-']} {r.n} {100 * r.m / r.n:.2f} 0.00",
    ),
    "methylkit, getData": (
        "methylkit",
        "chr start end strand coverage numCs numTs",
        lambda r: f"{r.contig} {r.position} {r.position} {r.strand} {r.n} {r.m} {r.n - r.m}",
    ),
    "methratio": ("methratio", METHRATIO, lambda r: methratio(r, r.context)),
    "methratio, five bases": ("methratio", "", lambda r: methratio(r, forward_five(r))),
    "encode": ("bedmethyl", "", lambda r: f"{bed9(r, 'leaf')} {r.n} {round(100 * r.m / r.n)}"),
    "encode, gemBS": ("bedmethyl", "", lambda r: f"{bed9(r, 'x')} {r.n} {round(100 * r.m / r.n)} {r.context} CN 9"),
    "modkit": ("bedmethyl", "", lambda r: f"{bed9(r, 'm')} {r.n} {100 * r.m / r.n:.2f} {r.m} {r.n - r.m} 0 0 0 0 0"),
    "modbam2bed": ("bedmethyl", "", lambda r: f"{bed9(r, '5mC')} {r.n + 2} {100 * r.m / r.n:.2f} {r.n - r.m} {r.m} 2"),
    "dnmtools": (
        "dnmtools",
        "",
        lambda r: f"{r.contig} {r.position - 1} {r.strand} {dnmtools_context(r)} {r.m / r.n:.6g} {r.n}",
    ),
    "biscuit": ("biscuit", "", lambda r: f"{bed(r)} {r.m / r.n:.3f} {r.n}"),
    "biscuit -e": (
        "biscuit",
        "",
        lambda r: f"{bed(r)} {base(r)} {r.context} {r.bases[:2]} {own_five(r)} {r.m / r.n:.3f} {r.n}",
    ),
    "biscuit -e -c": (
        "biscuit",
        "",
        lambda r: f"{bed(r)} {base(r)} {r.context} {r.bases[:2]} {own_five(r)} {percent_and_counts(r)}",
    ),
    "gembs": ("gembs", GEMBS, lambda r: f"{bed(r)} {base(r)} {base(r)} GQ=20;MQ=60 0.500 {r.m} {r.n - r.m} 9 99"),
    "dss": ("dss", "chr pos N X", lambda r: f"{r.contig} {r.position} {r.n} {r.m}"),
    "methimpute": (
        "methimpute",
        f"{CALLED} posteriorMeth posteriorUnmeth status rc.meth.lvl",
        lambda r: f"{called(r)} 0.7500 0.7500 0.2500 Methylated 0.625000",
    ),
    "methylstar": (
        "methylstar",
        f"{CALLED} status rc.meth.lvl context.trinucleotide",
        lambda r: f"{called(r)} 0.75 M 0.625 {r.bases}",
    ),
}
WITHOUT_CONTEXT = {
    "coverage",
    "coverage, zero",
    "methylkit",
    "methylkit, getData",
    "encode",
    "modkit",
    "modbam2bed",
    "biscuit",
    "gembs",
    "dss",
}


def table(dialect="cx", rows=ROWS):
    _, header, write = DIALECTS[dialect]
    return "".join(f"{line}\n" for line in [header, *map(write, rows)] if line).replace(" ", "\t")


def lines(write, rows):
    return "".join(write(row) + "\n" for row in rows).replace(" ", "\t")


def as_rows(chunks):
    return [
        Row(chunk.contigs.names[contig], position, "+-*"[strand], TRINUCLEOTIDES[context], m, n)
        for chunk in chunks
        for contig, position, strand, context, m, n, *_ in zip(
            *(column.tolist() for column in chunk.columns().values()), strict=True
        )
    ]


def read_path(path, runtime=None, **options):
    return as_rows(read_table(path, runtime or Runtime(), **options))


def by_class(rows):
    """Rows as a table that gives no trinucleotides can know them."""
    return [(row.contig, row.position, row.strand, row.context, row.m, row.n) for row in rows]
