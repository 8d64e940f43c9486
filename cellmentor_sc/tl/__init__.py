"""Tools."""

from ._factors import *  # noqa: F403
from ._groups import *  # noqa: F403
from ._split import *  # noqa: F403
