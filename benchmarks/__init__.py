"""Throughput beside the peers. ``pytest benchmarks`` runs it; see docs/benchmarks.md."""
