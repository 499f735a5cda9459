"""EM with Nesterov's momentum, which gains from its second step on. SQUAREM takes cycles to lengthen its steps."""

from collections.abc import Callable

from methstream.hmm.em import AnyModel, Iterate

_STRETCH = 1.25  # of EM's own step
_MOMENTUM = 0.85  # the share of the last move that is made again
_STEPS_TO_A_GAIN = 3  # one step can gain little by overshooting


def run_em_with_momentum(
    current: Iterate[AnyModel],
    evaluate: Callable[[AnyModel], Iterate[AnyModel]],
    tolerance: float,
    max_iter: int,
    record: Callable[[Iterate[AnyModel]], None],
) -> tuple[Iterate[AnyModel], bool]:
    """Also whether it has converged. A step that would lose is replaced by a plain one, which stops the momentum."""
    record(current)
    log_likelihoods = [current.log_likelihood]
    last_aim = None
    for _ in range(max_iter):
        plain, following = current.m_step(), None
        aim = plain.parameters()
        if last_aim is not None:
            stretched = aim + (_STRETCH - 1) * (aim - current.model.parameters())
            tried = evaluate(plain.with_parameters(stretched + _MOMENTUM * (stretched - last_aim)))
            if tried.log_likelihood >= current.log_likelihood:
                following, aim = tried, stretched
        current, last_aim = following or evaluate(plain), aim
        record(current)
        log_likelihoods.append(current.log_likelihood)
        recent = log_likelihoods[-1 - _STEPS_TO_A_GAIN :]
        if len(recent) > _STEPS_TO_A_GAIN and recent[-1] - recent[0] < tolerance:
            return current, True
    return current, False
