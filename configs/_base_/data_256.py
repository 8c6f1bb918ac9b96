# Whole images at 256x256, for training on a CPU.
_base_ = "./data_600.py"
_load = [dict(type="LoadImageFromFile", color_type="unchanged"), dict(type="ToEightBit")]
_resize = dict(type="Resize", scale=(256, 256), keep_ratio=False)

train_dataloader = dict(
    dataset=dict(
        crops=None,
        pipeline=[
            *_load,
            dict(type="LoadAnnotations"),
            _resize,
            dict(type="RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"]),
            dict(type="PackDetInputs"),
        ],
    )
)
val_dataloader = dict(
    dataset=dict(
        pipeline=[*_load, _resize, dict(type="LoadAnnotations"), dict(type="PackDetInputs")],
    )
)
test_dataloader = val_dataloader
