"""From Bismark's ambiguous reads to a record for each of their places."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import count, zip_longest

from methstream.aligners.bismark import settings_of
from methstream.aligners.libraries import READ1_IS_COMPLEMENTARY
from methstream.core import Bytes
from methstream.errors import DataError
from methstream.io.alignments import Alignments
from methstream.io.reference import Reference
from methstream.rescue.bismark.bowtie2 import Bowtie2, StrandSearch
from methstream.rescue.bismark.reads import batch_size, converted_fastq, read_batches
from methstream.rescue.bismark.records import BismarkRecordMaker
from methstream.runtime import Runtime
from methstream.runtime.block_file import BlockFile


def candidate_records(
    fastqs: Sequence[str],
    genome: str,
    library: str | None,
    alignments: Alignments,
    reference: Reference,
    runtime: Runtime,
) -> Iterator[Bytes]:
    """Batches of raw BAM records, with the places of a read together and a pair's two records adjacent.

    All places but a read's first are secondary, which tells two reads of one name apart. NH flags a list that was cut
    short, MAPQ is 1 at the places that align best, and a read with no place is unmapped. With no `library`,
    Bismark's is taken.
    """
    mates, size = len(fastqs), batch_size(runtime)
    settings = settings_of(alignments.header, paired=mates == 2)
    if settings.other_kind_of_run:
        kind, needed = ("pairs", "both files") if mates == 1 else ("single reads", "one file")
        raise DataError(f"{alignments.label}: Bismark aligned {kind}; give --ambiguous {needed} of that run")
    bowtie2 = Bowtie2(genome, alignments, reference, runtime)
    searches = [
        StrandSearch(bottom, kind)
        for kind in READ1_IS_COMPLEMENTARY[library or settings.library]
        for bottom in (False, True)
    ]
    with ExitStack() as stack:
        reads, *hits = (stack.enter_context(closing(BlockFile(runtime))) for _ in range(1 + len(searches)))
        reads.extend(read_batches(fastqs, settings, runtime))
        if not reads.size:
            return
        # One search at a time, so that only one index is in memory.
        with runtime.progress("bowtie2", len(searches), " strands") as advance:
            for search, file in zip(searches, hits, strict=True):
                batches = zip(count(0, size), reads.between(0, reads.size))
                fastq = (converted_fastq(batch, mates, first, search.complementary) for first, batch in batches)
                with closing(bowtie2.align(search, settings.bowtie2_options, mates, fastq, size)) as lines:
                    file.extend(lines)
                advance(1)
        maker = BismarkRecordMaker(searches, mates, settings, bowtie2, alignments, reference)
        texts = zip_longest(*(file.between(0, file.size) for file in hits), fillvalue=b"")
        for first, batch in zip(count(0, size), reads.between(0, reads.size)):
            yield maker.records(first, batch, next(texts, [b""] * len(searches)))
    alignments.header.contigs.drop_lookup()
