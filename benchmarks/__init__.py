"""Times the product beside its peers. docs/benchmarks.md gives the methods, and each run writes its figures there."""
