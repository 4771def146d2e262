import pyarrow as pa
import pytest

from fsspark.text.markup import without_markup


def cleaned(*texts):
    return without_markup(pa.array(texts)).to_pylist()


@pytest.mark.parametrize(
    "tag",
    [
        "</div>",
        "<br>",
        "<BR/>",
        "<hr>",
        "<HR>",
        "<p>",
        "<li>",
        "<img s='x'>",
        "<IMG s='x'>",
        "<a h='x'>",
        "<A h='x'>",
        "<P c='x'>",
    ],
)
def test_any_sure_tag_is_found_alone(tag):
    assert cleaned("1 <", f"one{tag}two", "3 &") == ["1 <", "one two", "3 &"]


def test_any_entity_is_found_alone():
    assert cleaned("&amp;", "&Eacute;", "&#65;", "&#x42;", "&1;") == ["&", "É", "A", "B", "&1;"]


def test_a_tag_is_found_across_the_parts_that_are_searched():
    for start in range((1 << 19) - 3, (1 << 19) + 1):
        assert cleaned("x" * start + "<br>y")[0][start:] == " y"
