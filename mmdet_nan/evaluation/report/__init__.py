"""From the predictions of a sweep to results.csv, results.json and report.html."""
