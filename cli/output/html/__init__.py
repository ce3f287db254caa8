"""One self-contained HTML page about a run, a comparison or a profile."""

from .page import write_comparison_report, write_profile_report, write_run_report

__all__ = ["write_comparison_report", "write_profile_report", "write_run_report"]
