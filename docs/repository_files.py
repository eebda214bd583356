"""A MkDocs hook that copies into the site the files that pages link to outside docs/.

The same links then work in a clone and on the site.
"""

import re
from pathlib import Path

from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).resolve().parents[1]
LINK_OUT_OF_DOCS = re.compile(r"\]\(\.\./([^)#]+)")
LINK_INTO_DOCS = re.compile(r"\]\((\.\./)?docs/")


def on_files(files, config):
    pages = files.documentation_pages()
    for path in {path for page in pages for path in LINK_OUT_OF_DOCS.findall(page.content_string)}:
        source, included = str(ROOT / path), InclusionLevel.INCLUDED
        files.append(File.generated(config, path, abs_src_path=source, inclusion=included))
    return files


def on_page_markdown(markdown, page, config, files):
    if page.file.generated_by:
        return LINK_INTO_DOCS.sub(r"](\1", markdown)
    return LINK_OUT_OF_DOCS.sub(r"](\1", markdown)
