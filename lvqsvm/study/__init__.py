"""Evaluation, feature ranking, comparison of methods, plots and the report."""
