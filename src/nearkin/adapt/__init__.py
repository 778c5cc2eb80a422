"""Learning from few labels: with unlabelled rows, or from a model of another task."""

from nearkin.adapt._transductive import Transductive
from nearkin.adapt._transfer import Transfer

__all__ = ["Transductive", "Transfer"]
