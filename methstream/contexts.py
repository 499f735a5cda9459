"""The codes for bases, strands, contexts and calls, as in c/sites.h."""

BASES = "ACGTNH"
PLUS, MINUS, NO_STRAND = range(3)
CG, CHG, CHH, NO_CLASS = range(4)
UNMETHYLATED, INTERMEDIATE, METHYLATED, UNDEFINED = range(4)

CLASS_NAMES = ("CG", "CHG", "CHH")
STATUS_NAMES = ("Unmethylated", "Intermediate", "Methylated", "Undefined")

# A context code is an index into these. H stands where a table gives the class but not the base.
TRINUCLEOTIDES = tuple(f"C{second}{third}" for second in BASES for third in BASES)


def class_of(trinucleotide: str) -> int:
    if trinucleotide[1] == "G":
        return CG
    if "N" in trinucleotide:
        return NO_CLASS
    return CHG if trinucleotide[2] == "G" else CHH
