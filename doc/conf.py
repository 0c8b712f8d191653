"""Sphinx's settings. Nothing here needs a network."""

project = "skmanifold"
copyright = "2027, the skmanifold developers"
extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
default_role = "literal"
templates_path = ["templates"]
exclude_patterns = ["templates"]
html_theme = "pydata_sphinx_theme"
html_theme_options = {"header_links_before_dropdown": 6}
html_sidebars = {"getting_started": [], "benchmarks": [], "benchmarks_tasks": []}
autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "ignore_pattern": r"demo\.py",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
    "capture_repr": (),
    "abort_on_example_error": True,
}
