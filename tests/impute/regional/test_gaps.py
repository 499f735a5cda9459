"""The rows of long gaps, beside a plain search."""

from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import pytest

from methstream.impute.regional.gaps import Coverage
from methstream.sites import Contigs
from tests.impute.regional.test_fit import SITES


def rows_in_long_gaps(sites, longest):
    found = []
    for (_, has_reads), group in groupby(range(len(sites)), lambda row: (sites.contig[row], sites.total[row] > 0)):
        rows = list(group)
        if (
            not has_reads
            and sum(min(after - before, 100) for before, after in pairwise(sites.position[rows])) > longest
        ):
            found += rows
    return found


@pytest.mark.parametrize("longest", [150, 199.5, 200, 700])
@pytest.mark.parametrize("spacing", [1, 40])
def test_every_long_gap_is_found(longest, spacing):
    random, sites = np.random.default_rng(1), SITES[:4000]
    total = (random.random(len(sites)) < spacing / 200).astype(np.uint32)
    contig = (np.arange(len(sites)) // 1000).astype(sites.contig.dtype)
    sites = replace(sites, contigs=Contigs(list("abcd")), contig=contig, position=sites.position * spacing)
    sites = replace(sites, methylated=0 * total, total=total)
    wanted = rows_in_long_gaps(sites, longest)
    assert 0 < len(wanted) < np.sum(total == 0)
    assert Coverage(longest, np.ones(33)).long_gaps(sites)[0].tolist() == wanted
