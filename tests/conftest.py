"""Small real detectors, batches and runs."""

from pathlib import Path

import pytest
import torch

import mmdet_nan  # noqa: F401  Before mmdet, which needs its operators.
from mmdet_nan.cli import main

pytest_plugins = ["tests.survey_files"]

R18 = "faster_rcnn_r18_nan_sonar"
SHORT = ["train_cfg.max_iters=4", "train_cfg.plain_share=0.5", "train_dataloader.batch_size=2"]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """Sums round by the number of threads, and tests compare processes bit for bit."""
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture(scope="session")
def build():
    """Build the detector of a shipped config, or of one of mmdet's as "mmdet::folder/name.py"."""
    import mmdet
    from mmdet.registry import MODELS
    from mmengine.registry import init_default_scope

    from mmdet_nan.engine.config import load_config

    def build(name=R18, **options):
        init_default_scope("mmdet")
        stock = Path(mmdet.__file__).parent / ".mim" / "configs"
        name = name.replace("mmdet::", f"{stock}/")
        options = {"model." + key.replace("__", "."): value for key, value in options.items()}
        return MODELS.build(load_config(name, options).model)

    return build


@pytest.fixture(scope="session")
def batch():
    """Make a model's input: seeded images, each with the given number of objects."""
    from mmdet.structures import DetDataSample
    from mmdet.structures.mask import BitmapMasks
    from mmengine.structures import InstanceData

    def batch(objects=(2, 1), side=96):
        generator = torch.Generator().manual_seed(1)
        boxes = torch.tensor([[0.1, 0.2, 0.6, 0.7], [0.5, 0.5, 0.9, 1.0]]) * side
        shapes = {"img_shape": (side, side), "ori_shape": (side, side), "scale_factor": (1.0, 1.0)}
        samples = [
            DetDataSample(
                metainfo=shapes,
                gt_instances=InstanceData(
                    bboxes=boxes[:count],
                    labels=torch.arange(count),
                    masks=BitmapMasks(torch.ones(count, side, side).byte().numpy(), side, side),
                ),
            )
            for count in objects
        ]
        images = torch.randint(256, (len(objects), 3, side, side), generator=generator).byte()
        return {"inputs": list(images), "data_samples": samples}

    return batch


@pytest.fixture(scope="session")
def losses_of():
    """Return a model's losses on a batch, after the backward pass of their sum."""

    def losses_of(model, data):
        model.train().zero_grad()
        total, losses = model.parse_losses(
            model(**model.data_preprocessor(data, True), mode="loss")
        )
        total.backward()
        return losses

    return losses_of


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "sonar"
    assert main(["simulate", str(folder), "--images", "15", "--size", "128"]) == 0
    return folder


@pytest.fixture(scope="session")
def train(simulated):
    """Run `mmdet-nan train` for four iterations, and return its exit status."""

    def train(work_dir, *arguments, config=R18, data=simulated, options=(), main=main):
        where = ["--data", str(data), "--work-dir", str(work_dir), "--pretrained", "none"]
        return main(["train", str(config), *where, *arguments, "--cfg-options", *SHORT, *options])

    return train


@pytest.fixture(scope="session")
def trained_run(tmp_path_factory, train):
    folder = tmp_path_factory.mktemp("runs") / "run"
    assert train(folder) == 0
    return folder
