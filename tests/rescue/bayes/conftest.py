import numpy as np

from methstream.rescue.bayes.reads import SCORED_PLACE


def places_of(odds, **fields):
    """A read for each row of odds. Its list is whole, unless `repeat_starts` is 0."""
    odds = np.array(odds, float)
    places = np.zeros(odds.size, SCORED_PLACE)
    places["score"], places["read"] = np.log(odds).ravel(), np.arange(odds.size) // odds.shape[1]
    for name, values in ({"repeat_starts": 1, "blind": places["score"]} | fields).items():
        places[name] = values
    return places
