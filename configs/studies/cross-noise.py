# Figure 5. Rows that share the words before a colon form one heat map.
_trained_on = {
    "speckle": "na",
    "gaussian": "gaussian",
    "poisson": "poisson",
    "salt-pepper": "salt_pepper",
}
rows = {
    "plain: clean": "row_plain",
    **{f"plain: {noise}": f"row_{name}" for noise, name in _trained_on.items()},
    "NAN+NB: clean": "row_nan_nb",
    **{f"NAN+NB: {noise}": f"row_nan_nb_{name}" for noise, name in _trained_on.items()},
}
noise = ["mixed-speckle", "mixed-gaussian", "poisson", "salt-pepper"]
