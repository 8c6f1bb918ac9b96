"""A seeded side-scan sonar simulator, for trying the package without real data."""
