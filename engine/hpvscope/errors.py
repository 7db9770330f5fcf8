"""Errors whose message is written for the user and shown without a traceback."""


class HpvscopeError(Exception):
    """Base of every expected failure."""


class InputError(HpvscopeError):
    """Bad input. The message names the file, the column or row, and the remedy."""


class NewerFormat(InputError):
    """A newer hpvscope wrote this file, so this one must neither read nor replace it."""


class ResultsReplaced(InputError):
    """A run swapped in new results while the old ones were being read."""


class NotEstimable(HpvscopeError):
    """The data cannot support this statistic or model. The message is the reason."""


class NotScorable(HpvscopeError):
    """A slide holds nothing that can be scored. The message is the reason."""
