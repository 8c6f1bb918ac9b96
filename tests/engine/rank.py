"""One rank of the distributed tests, under torchrun: DATA OUT. It reports in OUT/rankN.json."""

import json
import os
import signal
import sys
from pathlib import Path

import torch
from mmengine.dist import barrier

from mmdet_nan.cli import main
from mmdet_nan.engine.schedule import StagedTrainLoop
from mmdet_nan.engine.testing import test
from mmdet_nan.engine.trained import Trained
from mmdet_nan.models import noise_block

RANK, (DATA, OUT) = int(os.environ["RANK"]), sys.argv[1:]
LAUNCHER = ["--launcher", "pytorch"]
report = {"draws": [], "written": []}
run_iter, unit_noise = StagedTrainLoop.run_iter, noise_block.unit_noise


def note_writes(event, args):
    if event == "open" and str(args[0]).startswith(OUT) and args[2] & (os.O_WRONLY | os.O_RDWR):
        report["written"].append(str(args[0]))


def noted_noise(*args):
    noise = unit_noise(*args)
    report["draws"].append(noise.flatten()[0].item())
    return noise


def train(name, mishap=lambda loop: None):
    """Rank 1 sees no object, and meets the mishap before its third iteration."""

    def step(loop, batch):
        if RANK == 1:
            for sample in batch["data_samples"]:
                sample.gt_instances = sample.gt_instances[:0]
            if loop.iter == 2:
                mishap(loop)
        run_iter(loop, batch)
        weights = (weight for weight in loop.runner.model.parameters() if weight.requires_grad)
        report[f"{name} weights"] = [weight.double().sum().item() for weight in weights]

    StagedTrainLoop.run_iter = step
    command = ["train", "faster_rcnn_r18_nan_paper", "--data", DATA, "--work-dir", f"{OUT}/{name}"]
    command += ["--pretrained", "none", *LAUNCHER, "--cfg-options", "train_cfg.max_iters=4"]
    command += ["train_cfg.plain_share=0.5", "train_dataloader.batch_size=1"]
    report[name] = main([*command, "default_hooks.checkpoint.interval=2"])
    barrier()


def spoil(loop):
    loop.runner.detector.rpn_head.loss_cls.loss_weight = torch.inf


sys.addaudithook(note_writes)
noise_block.unit_noise = noted_noise
train("whole")
train("stopped", lambda loop: signal.raise_signal(signal.SIGTERM))
train("spoilt", spoil)
report["test"] = test(Trained.open(f"{OUT}/whole"), split="all", launcher="pytorch")
sweep = ["--cfg-options", "test_cfg.type=SweepLoop", "test_cfg.levels=[1]"]
report["sweep"] = main(["test", f"{OUT}/whole", "--work-dir", f"{OUT}/sweep", *LAUNCHER, *sweep])
content = json.dumps(report)
Path(OUT, f"rank{RANK}.json").write_text(content)
