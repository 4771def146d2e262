"""The module names that the pickled estimators of version 0.2 use. Nothing else imports this."""

import sys

from fsspark import table
from fsspark.table import coding
from fsspark.text import tokens

sys.modules.update({f"{__name__}.tokens": tokens, f"{__name__}.table": table, f"{__name__}.table.coding": coding})
