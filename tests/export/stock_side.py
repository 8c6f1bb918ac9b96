"""Run exports in stock mmdet, where importing mmdet_nan fails: OPS IMAGE EXPORT..."""

import pkgutil
import runpy
import sys

sys.modules["mmdet_nan"] = None
vars(pkgutil).setdefault("find_loader", lambda _: None)  # mmengine needs it, and 3.14 has none.


def main(ops, image, *exports):
    import mmcv
    import numpy as np
    import torch

    # With mmcv-lite, mmdet needs stand-in operators. Compiled mmcv is left as it is.
    runpy.run_path(ops)["supply_missing_operators"](mmcv)
    from mmdet.apis import DetInferencer, inference_detector, init_detector

    for folder in exports:
        files = f"{folder}/config.py", f"{folder}/model.pth"
        model = init_detector(*files, device="cpu")
        model.load_state_dict(torch.load(files[1], weights_only=True)["state_dict"], strict=True)
        found = inference_detector(model, image).pred_instances.numpy()
        if folder.endswith("vgg16"):
            (listed,) = DetInferencer(*files, "cpu", show_progress=False)(image)["predictions"]
            np.testing.assert_array_equal(listed["scores"], found.scores)
        np.savez(f"{folder}/found", classes=model.dataset_meta["classes"], **dict(found.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
