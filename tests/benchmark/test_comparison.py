import json

from mmdet_nan.cli import main


def test_the_benchmark_reports_ratios_of_its_own_timings(capsys):
    assert (
        main(["benchmark", "faster_rcnn_r18_nan_sonar", "--size=64", "--repeats=1", "--json"]) == 0
    )
    result = json.loads(capsys.readouterr().out)
    model = result["models"]["faster_rcnn_r18_nan_sonar"]
    seconds = model["seconds"]
    assert result["speedup"] == {
        "noise_step": seconds["stock_step"] / seconds["noise_step"],
        "plain_step": seconds["stock_step"] / seconds["plain_step"],
        "predict": seconds["stock_predict"] / seconds["predict"],
    }
    assert (model["settings"]["size"], model["settings"]["train_rois"]) == (64, 16)
