# The default recipe on ResNet-18 against its rivals, at one input size and training time.
rows = {
    "plain": "row_plain",
    "NA": "row_na",
    "robust": "row_robust",
    "robust, NAN and NB": "row_robust_adversary",
}
seeds = [0, 1]
noise = ["speckle", "sonar"]
levels = {"speckle": [1]}
# The recipe is neither trained nor tuned on the held-out kinds.
means = {"speckle": "speckle", "sonar": "sonar", "held out": ["k-clutter", "jitter"]}
