"""A detector as one ONNX file, checked in onnxruntime before it is handed over."""

import json
import warnings
from io import BytesIO

import numpy as np
import onnx
import onnxruntime
import torch

from mmdet_nan.errors import InputError
from mmdet_nan.export.graph import WholeDetector

OPSET = 17
OUTPUTS = ["boxes", "labels", "scores"]
MAX_SCORE_ERROR = 0.02


def onnx_bytes(detector: WholeDetector, classes: tuple[str, ...]) -> bytes:
    """Return the file's content. Its metadata has the class names, as JSON under "classes"."""
    rng, traced = np.random.default_rng(0), BytesIO()
    example, other = (rng.integers(256, size=(h, 320, 3), dtype=np.uint8) for h in (300, 200))
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # Of the tracer, about checks that do not vary by image.
        torch.onnx.export(
            detector.eval(),
            (torch.from_numpy(example),),
            traced,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=["image"],
            output_names=OUTPUTS,
            dynamic_axes={"image": {0: "height", 1: "width"}} | {o: {0: "found"} for o in OUTPUTS},
        )
        expected = detector(torch.from_numpy(other))[2].numpy()
    model = onnx.load_from_string(traced.getvalue())
    onnx.helper.set_model_props(model, {"classes": json.dumps(classes)})
    content = model.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (scores,) = session.run(["scores"], {"image": other})
    if abs(scores.max(initial=0) - expected.max(initial=0)) > MAX_SCORE_ERROR:
        raise InputError("This model gives other scores in onnxruntime. Export it without --onnx.")
    return content
