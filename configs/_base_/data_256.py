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
            # A few hundred images go further when turned, scaled and shifted.
            dict(type="Rotate", prob=0.5, min_mag=90.0, max_mag=90.0),
            dict(
                type="RandomAffine",
                scaling_ratio_range=(0.75, 1.25),
                max_translate_ratio=0.1,
                max_rotate_degree=0,
                max_shear_degree=0,
                border_val=(0, 0, 0),
            ),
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
