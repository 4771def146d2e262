"""Build the API reference with pdoc, in the folder that is named on the command line."""

import sys
from pathlib import Path

import pdoc

import fsspark

for name in fsspark.__all__:  # the package imports a name when it is first used, and pdoc looks only at what is there
    setattr(fsspark, name, getattr(fsspark, name))
pdoc.render.configure(docformat="numpy", show_source=False)
pdoc.pdoc("fsspark", "fsspark.sklearn", "fsspark.ml", output_directory=Path(sys.argv[1]))
