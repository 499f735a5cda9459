from tests.impute.conftest import counts, forward_backward

__all__ = ["counts", "forward_backward"]
