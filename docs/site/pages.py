"""Adds the pages that lie outside docs/ to the site, and mends the links between the two places."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
PAGES = {"README.md": "index.md", "CONTRIBUTING.md": "CONTRIBUTING.md", "CHANGELOG.md": "CHANGELOG.md"}


def on_files(files, config):
    examples = sorted((ROOT / "examples").glob("*.py"))
    texts = {target: (ROOT / source).read_text("utf-8") for source, target in PAGES.items()}
    texts["NOTICE.md"] = f"# Notice\n\n```text\n{(ROOT / 'NOTICE').read_text('utf-8')}```\n"
    texts["examples.md"] = "# Examples\n" + "".join(
        f"\n## {path.stem}\n\n```python\n{path.read_text('utf-8')}```\n" for path in examples
    )
    for name, text in texts.items():
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown, **_):
    markdown = re.sub(r"\]\((?:\.\./)?examples(?:/(\w+)\.py)?\)", r"](examples.md#\1)", markdown)
    markdown = markdown.replace("](../README.md", "](index.md")
    return re.sub(r"\]\((docs/|\.\./(?=[A-Z]))", "](", markdown).replace("](NOTICE)", "](NOTICE.md)")
