"""A report as one HTML file that needs no network and no script."""

from bittrue.reports.html.page import is_report, to_html

__all__ = ["is_report", "to_html"]
