# Views, palettes and noises that make a few hundred images go further.
_base_ = "./data_256.py"
_dropped, _gain = (
    [dict(type=kind, severity=(1, 5), track=track) for track in ("vertical", "horizontal")]
    for kind in ("DroppedPings", "RangeGainError")
)
_speckles = [
    dict(type="SpeckleNoise", variance=(0, 1.5)),
    dict(type="RayleighSpeckle", severity=(1, 5)),
]

train_dataloader = dict(
    sampler=dict(type="BalancedSampler"),
    dataset=dict(
        pipeline=[
            dict(type="LoadImageFromFile", color_type="unchanged"),
            dict(type="ToEightBit"),
            dict(type="LoadAnnotations"),
            dict(type="RandomView", scale=(256, 256)),
            dict(type="RandomPalette"),
            dict(type="RandomChoice", transforms=[*_gain, []], prob=[0.1, 0.1, 0.8]),
            dict(type="RandomChoice", transforms=[*_dropped, []], prob=[0.125, 0.125, 0.75]),
            dict(type="RandomChoice", transforms=[*_speckles, []], prob=[0.45, 0.3, 0.25]),
            dict(type="PackDetInputs"),
        ]
    ),
)
