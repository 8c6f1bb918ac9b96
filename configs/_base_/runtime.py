custom_imports = dict(imports=["mmdet_nan"])
default_scope = "mmdet"
runner_type = "SonarRunner"
randomness = dict(seed=0)

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=20, log_metric_by_epoch=False),
    checkpoint=dict(type="CheckpointHook", by_epoch=False, interval=1000, max_keep_ckpts=2),
)
custom_hooks = [dict(type="NumClassCheckHook")]
log_processor = dict(by_epoch=False, window_size=20)
visualizer = dict(type="DetLocalVisualizer", name="visualizer")

# The noise modules take no part in the plain stage.
find_unused_parameters = True
