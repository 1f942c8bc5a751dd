"""The manual's snippets run, and its links lead somewhere."""

import re
import shlex

import pytest
from support import ROOT, cli

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    words = (shlex.split(line, comments=True) for line in lines)
    return [command[1:] for command in words if command and command[0].endswith("bittrue")]


WITH_SNIPPETS = [page for page in PAGES if blocks(page, "python") or commands(page)]


@pytest.mark.parametrize("page", WITH_SNIPPETS, ids=lambda page: page.name)
def test_the_snippets_run(page, tmp_path):
    for folder in ("examples", "vectors"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    for command in commands(page):
        cli(*command, cwd=tmp_path)
    namespace = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)


def transcripts(page):
    """Those on the shipped examples. The others need files of the reader's."""
    return [block for block in blocks(page, "text") if re.match(r"\$ bittrue .* examples/", block)]


@pytest.mark.parametrize("page", [*filter(transcripts, PAGES)], ids=lambda page: page.name)
def test_the_transcripts_are_what_the_commands_print(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for block in transcripts(page):
        for command, shown in re.findall(r"^\$ bittrue (.*)\n((?:[^$].*\n|\n)*)", block, re.M):
            printed = cli(*shlex.split(command), cwd=tmp_path, status=None)
            printed = " ".join(printed.replace(f"{tmp_path}/", "").split())
            for piece in re.split(r"\n|\.\.\.", shown):
                assert " ".join(piece.split()) in printed


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)\)", PAGES[0].read_text()))
    assert linked == {page.name for page in PAGES[1:]}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
