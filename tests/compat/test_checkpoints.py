import pickle
from pathlib import Path

import pytest
import torch
from mmengine.logging import MessageHub
from mmengine.runner import CheckpointLoader

from mmdet_nan.errors import InputError


class _Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_stock_checkpoint_loads_though_torch_alone_refuses_it(tmp_path):
    hub = MessageHub("stock")
    hub.update_scalar("train/loss", 0.5)
    torch.save(
        {"state_dict": {"w": torch.ones(1)}, "message_hub": hub.state_dict()}, tmp_path / "a"
    )
    with pytest.raises(pickle.UnpicklingError):
        torch.load(tmp_path / "a", weights_only=True)
    content = CheckpointLoader.load_checkpoint(str(tmp_path / "a"))
    assert content["message_hub"]["log_scalars"]["train/loss"].mean() == 0.5


def test_code_in_a_checkpoint_is_not_run(tmp_path):
    torch.save({"state_dict": _Trap(tmp_path / "ran")}, tmp_path / "a.pth")
    with pytest.raises(InputError, match="could run code"):
        CheckpointLoader.load_checkpoint(str(tmp_path / "a.pth"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["a.pth", "a.safetensors"])
@pytest.mark.parametrize("length", [0, 3, 300, 6000])
def test_a_truncated_file_is_named(tmp_path, name, length):
    torch.save({"w": torch.ones(4000)}, path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match=name):
        CheckpointLoader.load_checkpoint(str(path))
