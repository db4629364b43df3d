import re
from pathlib import Path

import pytest
from django.template.loader import get_template
from django.template.loader_tags import BlockNode

FOLDER = Path(__file__).parents[2] / "templates"
WITH_BLOCKS = sorted(str(path.relative_to(FOLDER)) for path in FOLDER.rglob("*.html") if "{% block" in path.read_text())


@pytest.mark.parametrize("name", WITH_BLOCKS)
def test_no_tag_hides_a_block_from_the_templates_that_extend_it(name):
    """`block.super` of a hidden block is empty, without an error."""
    template = get_template(name).template

    found = {block.name for block in template.nodelist.get_nodes_by_type(BlockNode)}

    assert found == set(re.findall(r"{% block (\w+)", template.source))
