train_cfg = dict(type="StagedTrainLoop", max_iters=2200, plain_share=0.1, val_interval=10_000)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=1.5e-4, weight_decay=0.05),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=50),
    dict(type="CosineAnnealingLR", by_epoch=False),
]
