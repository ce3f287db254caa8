"""One self-contained HTML page about a run or a comparison."""

from .page import write_comparison_report, write_run_report

__all__ = ["write_comparison_report", "write_run_report"]
