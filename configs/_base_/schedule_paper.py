# Section 4.2: 10K plain iterations, then 80K with noise. The stages and the rate's steps are
# shares of max_iters, so changing that one number shortens the whole schedule.
train_cfg = dict(type="StagedTrainLoop", max_iters=90_000, plain_share=1 / 9, val_interval=10_000)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=0.001, momentum=0.9, weight_decay=0.0001),
)
# A tenth of the rate after 8K iterations of the first stage and 60K of the second.
param_scheduler = dict(
    type="PiecewiseLR", by_epoch=False, steps=[(8 / 90, 0.1), (10 / 90, 1.0), (70 / 90, 0.1)]
)
