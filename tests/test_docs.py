import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_reference_is_that_of_the_docstrings():
    page = runpy.run_path(str(ROOT / "docs" / "make_api.py"))["page"]()
    assert (ROOT / "docs" / "api.md").read_text(encoding="utf-8") == page, "run docs/make_api.py"


def test_links_lead_somewhere_and_the_gallery_has_every_experiment():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("experiments/*.md")]:
        for target in re.findall(r"\]\(([\w./-]+\.\w+)[)#]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    gallery = (ROOT / "experiments" / "README.md").read_text(encoding="utf-8")
    scripts = {path.stem for path in ROOT.glob("experiments/*.py")} - {"figures"}
    assert set(re.findall(r"\]\((\w+)\.py\)", gallery)) == scripts


def test_no_page_repeats_a_section():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        sections = re.findall(r"(?m)^## .*", page.read_text(encoding="utf-8"))
        assert len(sections) == len(set(sections)), page.name
