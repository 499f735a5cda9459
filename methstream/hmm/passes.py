"""Forward-backward over a whole chain, a block at a time on each thread.

A chain forgets: the message that leaves a block nearly always depends only on the block's last sites. So the messages
between blocks cost little, and once they are known each block can be worked alone. Where a block does not forget,
messages cross all of it, so the result is that of the uncut chain.
"""

from collections.abc import Callable, Iterator
from itertools import chain as concatenated
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from methstream.hmm.kernel import KeyedSteps, Span, Tables
from methstream.hmm.keys_ahead import KeysAhead
from methstream.hmm.model import Chain, Decoded, Floats, Model, Trainable
from methstream.runtime import Runtime
from methstream.sites import Sites

Result = TypeVar("Result")


class _PreparedBlock(NamedTuple):
    sites: Sites
    keyed: KeyedSteps
    tables: Tables
    head: Span
    tail: Span


_BlockWithMessages = tuple[_PreparedBlock, Floats, Floats]  # the forward one before it, the backward one after


def decode(
    model: Model,
    chain: Chain,
    runtime: Runtime,
    finish: Callable[[Decoded], Result],
    log_likelihoods: list[float],
    ahead: KeysAhead | None = None,
    *,
    quick: bool = False,
) -> Iterator[Result]:
    """The result of `finish` for each block in turn. Log-likelihoods are listed in any order."""

    def work(job: _BlockWithMessages) -> Result:
        ready, before, after = job
        posterior, log_likelihood = ready.tables.decode(ready.keyed.steps, before, after, quick=quick)
        log_likelihoods.append(log_likelihood)
        return finish(Decoded(ready.sites, ready.keyed.row_keys, ready.keyed.steps.rows, posterior))

    return runtime.map(work, _with_messages(model, chain, runtime, ahead))


def expect(model: Trainable, chain: Chain, runtime: Runtime) -> tuple[Floats, float]:
    """The E-step: the model's statistics of the chain, and the log-likelihood."""

    def work(job: _BlockWithMessages) -> tuple[Floats, float]:
        ready, before, after = job
        sums = ready.tables.expect(ready.keyed.steps, before, after)
        statistics = model.statistics(ready.keyed.row_keys, sums.visits, ready.keyed.entry_keys, sums.moves)
        return statistics, sums.log_likelihood

    statistics, log_likelihood = np.zeros(1), 0.0
    with runtime.progress("fitting", len(chain), "block") as advance:
        for block_statistics, block_likelihood in runtime.map(work, _with_messages(model, chain, runtime)):
            statistics, log_likelihood = statistics + block_statistics, log_likelihood + block_likelihood
            advance(1)
    return statistics, log_likelihood


def _with_messages(
    model: Model, chain: Chain, runtime: Runtime, ahead: KeysAhead | None = None
) -> Iterator[_BlockWithMessages]:
    def prepare(index: int) -> _PreparedBlock:
        block = chain.read(index)
        keyed = (ahead and ahead.take(chain, index)) or KeyedSteps.of(*model.keys(block))
        tables = keyed.tables(model)
        head, tail = tables.span(keyed.steps, from_last=False), tables.span(keyed.steps, from_last=True)
        return _PreparedBlock(block.sites, keyed, tables, head, tail)

    def messages_from(head: Span, index: int) -> list[Floats]:
        """The backward messages out of this block and each later one up to the first that forgets, last first."""
        heads = [head]
        while not heads[-1].forgets and index + len(heads) < len(chain):
            heads.append(prepare(index + len(heads)).head)
        messages = [flat]
        for span in reversed(heads):
            messages.append(_normalised((span.product * messages[-1]).sum(axis=1)))
        return messages[1:]

    afters: list[Floats] = []
    blocks = concatenated(runtime.map(prepare, range(len(chain))), [None])
    for index, (ready, following) in enumerate(pairwise(blocks)):
        assert ready
        if index == 0:
            before = flat = np.ones(ready.tables.states)
        if not afters:
            afters = messages_from(following.head, index + 1) if following else [flat]
        yield ready, before, afters.pop()
        before = _normalised((before[:, None] * ready.tail.product).sum(axis=0))


def _normalised(message: Floats) -> Floats:
    return message / message.sum()
