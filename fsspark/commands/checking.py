"""What can be refused from the options alone, before Spark takes its seconds to start."""

from fsspark.data.readers.formats import check_format
from fsspark.errors import InputError
from fsspark.methods.unread_options import check_request
from fsspark.options import Options
from fsspark.rescoring.window import window_length
from fsspark.text.token_options import tokeniser_of


def check_options(command: str, options: Options) -> None:
    """Raise InputError for any option, or combination of them, that the command cannot take."""
    tokeniser_of(options)
    check_format(options.format)
    check_request(command, options)
    if command == "transform":
        run_to_apply(options)
    check_window(options)


def run_to_apply(options: Options) -> str:
    """Return the path of the run that `transform` applies. Refuse a request that has none, or that samples."""
    if options.selection is None:
        raise InputError("Name the run whose selection to apply, with --selection.")
    if options.sample is not None:
        raise InputError("--sample does not apply to transform, which keeps every record.")
    return options.selection


def check_window(options: Options) -> None:
    """Raise if --window is not a length of time, or if --window-by does not suit the input."""
    if options.window is not None:
        window_length(options.window)
        if options.format == "catalog" and options.window_by == "modified":
            raise InputError("A catalog table is dated by its partitions. Drop --window-by.")
