import csv
import random
from itertools import count
from typing import NamedTuple

import pytest

from methstream.cli import mstats, runner

TRINUCLEOTIDES = {"CG": "CGA", "CHG": "CAG", "CHH": "CTT"}
HEADER = "seqnames start strand context counts.methylated counts.total posteriorMax posteriorMeth posteriorUnmeth"


class Site(NamedTuple):
    contig: str
    position: int
    strand: str
    context: str
    methylated: int
    total: int
    posterior: float
    status: str
    level: float

    @property
    def coverage(self):
        return "missing" if not self.total else "uninformative" if self.total < 3 else "informative"


class Bench:
    """Makes tables, runs mstats on them, and holds its output to sums taken in plain Python."""

    def __init__(self, folder, capfd):
        self.folder, self._capfd = folder, capfd
        self._numbers = count()
        self._runtime = None

    def use(self, runtime):
        self._runtime = runtime
        return self

    def _main(self, words):
        """No option sets the size of chunks, so a chosen runtime is handed to the command itself."""
        if self._runtime is None:
            return mstats.main(words)
        name, *rest = words if words[0] in mstats.SUBCOMMANDS else ["summary", *words]
        return runner.run(mstats.subcommand_parser(name), lambda given, _: mstats.command(given, self._runtime), rest)

    @staticmethod
    def sites(seed=0, contigs=("chr2", "10", "chr1"), length=400, keep=1.0):
        """The strands and contexts depend on the place alone, as those of one reference do."""
        draw, sites = random.Random(seed), []
        for contig in contigs:
            genome = random.Random(contig)
            for position in sorted(genome.sample(range(1, length + 1), length // 3)):
                strand, context = genome.choice("+-"), genome.choice(list(TRINUCLEOTIDES))
                total = draw.choice([0, 0, 0, 1, 2, 3, 9, 30])
                status = draw.choice(["Unmethylated", "Unmethylated", "Intermediate", "Methylated"])
                posterior = draw.choice([0.9, 1, round(draw.uniform(0.4, 1), 4)])
                calls = posterior, status, round(draw.random(), 6)
                if draw.random() < keep:
                    sites.append(Site(contig, position, strand, context, draw.randint(0, total), total, *calls))
        return sites

    def file(self, text, name=None):
        path = self.folder / (name or f"file{next(self._numbers)}")
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def lines(self, rows, name=None):
        return self.file("".join("\t".join(map(str, row)) + "\n" for row in rows), name)

    def counts(self, sites, name=None):
        rows = ([*s[:3], s.methylated, s.total - s.methylated, s.context, TRINUCLEOTIDES[s.context]] for s in sites)
        return self.lines(rows, name)

    def methylome(self, sites, name=None):
        rows = ([*s[:7], s.posterior, round(1 - s.posterior, 4), s.status, s.level] for s in sites)
        return self.lines([[*HEADER.split(), "status", "rc.meth.lvl"], *rows], name)

    def text(self, *arguments):
        status = self._main(list(map(str, arguments)))
        out, self.stderr = self._capfd.readouterr()
        assert status == 0, self.stderr
        return out

    def run(self, *arguments):
        return self.parse(self.text(*arguments))

    def error(self, *arguments, status=1):
        """The one line of a run that fails and leaves no output."""
        output = self.folder / "never"
        assert self._main([*map(str, arguments), "-o", str(output)]) == status
        (line,) = self._capfd.readouterr().err.splitlines()
        assert not output.exists()
        return line

    @staticmethod
    def parse(text):
        def value(name, field):
            if name in ("contig", "name", "annotation"):
                return field
            try:
                return None if field == "NA" else float(field)
            except ValueError:
                return field

        rows = csv.DictReader(text.splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
        return [{name: value(name, field) for name, field in row.items()} for row in rows]

    @staticmethod
    def share(part, whole):
        return part / whole if whole else None

    def measures(self, sites):
        methylated, total = sum(s.methylated for s in sites), sum(s.total for s in sites)
        return {
            "sites": len(sites),
            "covered": sum(s.total > 0 for s in sites),
            "reads_methylated": methylated,
            "reads_total": total,
            "level": self.share(methylated, total),
            "share_methylated": self.share(sum(s.status == "Methylated" for s in sites), len(sites)),
            "mean_recalibrated_level": self.share(sum(s.level for s in sites), len(sites)),
        }

    @staticmethod
    def check_frame(frame, text):
        header, *rows = (line.split("\t") for line in text.splitlines())
        assert list(frame.columns) == header
        for values, missing, fields in zip(frame.to_numpy(object), frame.isna().to_numpy(), rows, strict=True):
            for value, is_missing, field in zip(values, missing, fields, strict=True):
                if is_missing or isinstance(value, str):
                    assert field == ("NA" if is_missing else value)
                else:
                    assert value == pytest.approx(float(field), abs=1e-6)

    @staticmethod
    def check(row, expected):
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-6)
