"""Views of a report: the terminal, JSON and JUnit."""
