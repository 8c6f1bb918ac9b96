import json

import cv2
import numpy as np
import pytest
from mmdet.registry import TRANSFORMS
from mmengine.registry import init_default_scope
from mmengine.runner import Runner
from mmengine.utils.dl_utils import set_multi_processing
from scipy.stats import ks_2samp
from skimage.util import img_as_ubyte, random_noise

from mmdet_nan import InputError

KINDS = {
    "SpeckleNoise": "variance",
    "GaussianNoise": "variance",
    "PoissonNoise": "scale",
    "SaltPepperNoise": "amount",
}
RAMP = np.tile(np.arange(256, dtype=np.uint8)[:, None], (256, 1, 3))  # Each column is one grey.


def noised(kind, image=RAMP, **settings):
    return TRANSFORMS.build({"type": kind, **settings})({"img": image})["img"]


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("kind", "settings", "mode", "reference"),
    [
        ("SpeckleNoise", {"variance": 0.1}, "speckle", {"var": 0.1}),
        ("SpeckleNoise", {"variance": 1}, "speckle", {"var": 1}),
        ("GaussianNoise", {"variance": 0.1}, "gaussian", {"var": 0.1}),
        ("PoissonNoise", {}, "poisson", {}),
        ("SaltPepperNoise", {"amount": 0.2}, "s&p", {"amount": 0.2}),
    ],
)
def test_distribution_is_scikit_images(kind, settings, mode, reference, per_channel):
    ours = noised(kind, per_channel=per_channel, **settings)[..., 0].astype(int) - RAMP[..., 0]
    theirs = img_as_ubyte(random_noise(RAMP, mode, rng=0, **reference)).astype(int) - RAMP
    for greys in (slice(0, 80), slice(80, 170), slice(170, 256)):
        assert ks_2samp(ours[:, greys].ravel(), theirs[:, greys].ravel()).statistic < 0.025
        assert ours[:, greys].std() == pytest.approx(theirs[:, greys].std(), rel=0.03)


@pytest.mark.parametrize("kind", KINDS)
def test_grey_stays_grey_unless_channels_draw_apart(kind):
    assert np.ptp(noised(kind), axis=2).max() == 0
    assert np.ptp(noised(kind, per_channel=True), axis=2).max() > 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("image", [RAMP, RAMP[:, ::-1, 0], RAMP.astype("f4"), RAMP.astype("f8")])
def test_shape_type_and_scale_are_kept_and_the_input_is_not_written(kind, image):
    before = image.copy()
    result = noised(kind, image)
    assert (result.shape, result.dtype) == (image.shape, image.dtype)
    assert result.min() == 0 and result.max() == 255 and 110 < result.mean() < 135
    assert (result != image).any() and (image == before).all()
    assert (noised(kind, image, **{KINDS[kind]: 0}) == image).all()


def test_range_and_prob_are_drawn_for_each_image():
    grey = np.full((64, 64), 128, np.uint8)
    settings = {"amount": (0.2, 0.6), "prob": 0.7}
    shares = [(noised("SaltPepperNoise", grey, seed=s, **settings) != 128) for s in range(400)]
    touched = np.array([share.mean() for share in shares if share.any()])
    assert len(touched) == pytest.approx(280, abs=25)
    assert np.quantile(touched, [0, 0.5, 1]) == pytest.approx([0.2, 0.4, 0.6], abs=0.03)


def test_noise_differs_by_seed_image_and_level():
    grey = np.full((64, 64), 128, np.float32)
    fields = [
        noised("GaussianNoise", image, variance=variance, seed=seed).ravel()
        for image, variance, seed in [
            (grey, 0.01, 0),
            (grey, 0.01, 1),
            (grey + 1, 0.01, 0),
            (grey, 0.02, 0),
        ]
    ]
    assert np.abs(np.corrcoef(fields) - np.eye(4)).max() < 0.06


def loader(folder, test_mode, workers=0, shuffle=False, **settings):
    """A stock dataset of four images in a loader that restarts its workers in each epoch."""
    init_default_scope("mmdet")
    folder.mkdir()
    for i in range(4):
        cv2.imwrite(str(folder / f"{i}.png"), RAMP[:16, 100 + i : 116 + i])
    images = [{"img_path": str(folder / f"{i}.png"), "img_id": i} for i in range(4)]
    (folder / "a.json").write_text(json.dumps({"metainfo": {}, "data_list": images}))
    steps = [{"type": "SpeckleNoise", **settings}, {"type": "PackDetInputs"}]
    dataset = {
        "type": "BaseDetDataset",
        "ann_file": str(folder / "a.json"),
        "test_mode": test_mode,
        "pipeline": [{"type": "LoadImageFromFile"}, *steps],
    }
    sampler = {"type": "DefaultSampler", "shuffle": shuffle}
    set_multi_processing()  # As every runner does.
    return Runner.build_dataloader(
        {"dataset": dataset, "sampler": sampler, "num_workers": workers}, seed=0
    )


def epoch(batches):
    images = {batch["data_samples"][0].img_id: batch["inputs"][0] for batch in batches}
    return np.stack([images[i].permute(1, 2, 0).numpy() for i in range(4)])


def test_test_noise_ignores_workers_order_folder_and_dataset(tmp_path):
    first = epoch(loader(tmp_path / "a", test_mode=True))
    assert (first == epoch(loader(tmp_path / "b", True, workers=2, shuffle=True))).all()
    assert (first[0] == noised("SpeckleNoise", RAMP[:16, 100:116])).all()


@pytest.mark.parametrize("workers", [0, 1])
def test_training_noise_is_fresh_in_each_epoch(tmp_path, workers):
    batches = loader(tmp_path / "a", test_mode=False, workers=workers)
    assert (epoch(batches) != epoch(batches)).mean() > 0.9


def test_a_seed_fixes_training_noise(tmp_path):
    batches = loader(tmp_path / "a", test_mode=False, seed=3)
    assert (epoch(batches) == epoch(batches)).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"amount": -0.1},
        {"amount": 1.5},
        {"amount": (0.5, 0.1)},
        {"amount": (0, 0.1, 0.2)},
        {"amount": "0.1"},
        {"amount": float("nan")},
        {"prob": 2},
        {"seed": -1},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match="SaltPepperNoise takes"):
        noised("SaltPepperNoise", **settings)


def test_sixteen_bit_pixels_are_refused():
    with pytest.raises(InputError, match="uint16"):
        noised("SpeckleNoise", RAMP.astype(np.uint16))
