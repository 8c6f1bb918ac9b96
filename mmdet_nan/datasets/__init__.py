"""Reading, checking, splitting, noising and simulating sonar data."""
