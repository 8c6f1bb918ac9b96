import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
CONFIGS = [
    pytest.param(code, id=f"{page.name}-{number}")
    for page in sorted(PAGES)
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
    if code.startswith("_base_") and page.name in ("configs.md", "projects_readme.md")
]


@pytest.mark.parametrize("code", CONFIGS)
def test_config_snippets_train_with_noise(code, tmp_path, build, batch, losses_of):
    (tmp_path / "mine.py").write_text(code)
    model = build(str(tmp_path / "mine.py"), train_cfg__rpn_proposal__max_per_img=4)
    assert {"nan_variance_std", "nb_variance_std"} & losses_of(model, batch(side=64)).keys()


def test_links_lead_to_files():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
