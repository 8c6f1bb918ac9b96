# The default recipe against its rivals. All rows but the last have ResNet-18 at one input size.
rows = {
    "plain": "row_plain",
    "NA": "row_na",
    "robust": "row_robust",
    "robust, NAN and NB": "row_robust_adversary",
    "robust, ConvNeXt-T": "faster_rcnn_sonar_robust",
}
seeds = [0, 1]
noise = ["speckle", "sonar"]
levels = {"speckle": [1]}
# The recipe is neither trained nor tuned on the held-out kinds.
means = {"speckle": "speckle", "sonar": "sonar", "held out": ["k-clutter", "jitter"]}
