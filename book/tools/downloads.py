"""A Sphinx extension that offers the book's source: as an archive, and in a repository if any."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config

ARCHIVE = "corrloss-source.zip"
# Named, so that git is not needed, and a table of your own beside the chapters is not published.
SOURCES = """
    README.md CHANGELOG.md CITATION.cff LICENSE Makefile _config.yml _toc.yml conftest.py
    constraints.txt environment.yml pyproject.toml .gitignore .python-version .ci/* .github/**/*
    book/**/* corrloss/**/* tests/**/*
    notebooks/*.py notebooks/*.ipynb notebooks/experiments/**/* notebooks/results/**/*
""".split()  # noqa: SIM905
CACHES = {"__pycache__", ".ipynb_checkpoints", ".folds", ".DS_Store"}
HOW_TO_RUN = f"""<p class="how-to-run">To run this chapter, unpack
<a href="../{ARCHIVE}">the book's source</a> and run <code>make lab</code> there.
Most chapters need its helper modules and stored results.</p>"""


def write_archive(app: Sphinx, error: Exception | None) -> None:
    if error or app.builder.name != "html":
        return
    root = Path(app.srcdir)
    with ZipFile(Path(app.outdir, ARCHIVE), "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(path for pattern in SOURCES for path in root.glob(pattern)):
            name = path.relative_to(root)
            if path.is_file() and CACHES.isdisjoint(name.parts):
                archive.write(path, "corrloss" / name)


def say_how_to_run(app: Sphinx, doctree: nodes.document, page: str) -> None:
    if page.startswith("notebooks/"):
        doctree.next_node(nodes.section).insert(1, nodes.raw("", HOW_TO_RUN, format="html"))


def add_to_menu(app: Sphinx, page: str, template: str, context: dict, doctree: object) -> None:
    for menu in context["header_buttons"]:
        if menu.get("label") == "download-buttons":
            link = {"type": "link", "url": context["pathto"](ARCHIVE, 1), "text": "All source"}
            look = {"icon": "fas fa-file-zipper", "tooltip": "Download the book's source"}
            menu["buttons"].insert(0, link | look)


def link_to_repository(app: Sphinx, config: Config) -> None:
    if config.html_theme_options["repository_url"]:
        config.html_theme_options.update(
            use_repository_button=True,
            use_issues_button=True,
            launch_buttons={
                "binderhub_url": "https://mybinder.org",
                "notebook_interface": "jupyterlab",
            },
        )


def setup(app: Sphinx) -> None:
    app.connect("config-inited", link_to_repository)
    app.connect("doctree-resolved", say_how_to_run)
    app.connect("html-page-context", add_to_menu, priority=600)  # after the theme makes the menu
    app.connect("build-finished", write_archive)
