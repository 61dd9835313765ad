import numpy as np
import pytest


@pytest.fixture(scope="session")
def shades(make_image):
    """An 8-bit picture that is not square and spans nearly the whole range."""
    return np.asarray(make_image(1)).astype(np.int64)
