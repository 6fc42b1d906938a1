"""Every learner that a recipe can name, slowest first. Only `STANDARD_LEARNERS` can be added to any recipe."""

from .classic import CLASSIC_LEARNERS
from .neural.learners import NEURAL_LEARNERS
from .standard import STANDARD_LEARNERS

LEARNER_REGISTRY = NEURAL_LEARNERS | STANDARD_LEARNERS | CLASSIC_LEARNERS
