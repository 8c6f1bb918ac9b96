# The paper's protocol (section 4.1): 25 crops of each image, 600x600, horizontal flips.
# Scores are on whole images; test_dataloader.dataset.crops=25 scores the crops, as the paper does.
_load = [dict(type="LoadImageFromFile", color_type="unchanged"), dict(type="ToEightBit")]
_resize = dict(type="Resize", scale=(600, 600), keep_ratio=False)
_dataset = dict(type="SonarVOCDataset", data_root="data/sonar")

train_dataloader = dict(
    batch_size=4,  # for each device; the paper has one image on each of four
    num_workers=0,
    sampler=dict(type="InfiniteSampler", shuffle=True),
    dataset=dict(
        **_dataset,
        split="train",
        crops=25,
        pipeline=[
            *_load,
            dict(type="LoadAnnotations"),
            _resize,
            dict(type="RandomFlip", prob=0.5),
            dict(type="PackDetInputs"),
        ],
    ),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=0,
    sampler=dict(type="DefaultSampler", shuffle=False, round_up=False),
    dataset=dict(
        **_dataset,
        split="val",
        test_mode=True,
        pipeline=[*_load, _resize, dict(type="LoadAnnotations"), dict(type="PackDetInputs")],
    ),
)
test_dataloader = val_dataloader
val_evaluator = test_evaluator = dict(type="SonarAPMetric")
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
