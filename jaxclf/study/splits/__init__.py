"""Training and test sets: how users ask for them, and how they are made chunk by chunk."""

from .given import as_splitter
from .plans import Plan, Split, bootstrap_plan, joined, random_words, with_apparent
from .shuffles import shuffled
from .splitters import KFold, Splitter
