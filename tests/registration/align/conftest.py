import pytest

import homolog
from homolog.demo import BODIES
from homolog.demo.views import views_around


@pytest.fixture(scope="session")
def views():
    """Six clouds around a body, and the poses that put them back."""
    return views_around(homolog.read(BODIES[0]), 6)
