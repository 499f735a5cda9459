"""Options and exit status. Nothing here imports numpy or pysam until a command runs, so --help is instant."""

from functools import partial

from methstream.cli.process import run_script

bamrescue_script = partial(run_script, "methstream.cli.bamrescue")
cgcount_script = partial(run_script, "methstream.cli.cgcount")
hmmimpute_script = partial(run_script, "methstream.cli.hmmimpute")
mstats_script = partial(run_script, "methstream.cli.mstats")
