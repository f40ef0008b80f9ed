"""All that knows Redis. docs/architecture.md lists the keys and says how they are kept consistent."""
