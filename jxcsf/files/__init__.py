"""Reading users' files."""

from jxcsf.files.series import bin_trace, read_series, read_trace

__all__ = ["bin_trace", "read_series", "read_trace"]
