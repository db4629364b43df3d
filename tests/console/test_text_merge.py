import pytest

from console.text_merge import merge_preferring_mine, merge_text


def text(letters):
    return "".join(f"{letter}\n" for letter in letters)


@pytest.mark.parametrize(
    ("mine", "theirs", "merged"),
    [
        pytest.param("Abcd", "abcD", "AbcD", id="far-apart"),
        pytest.param("aBcd", "abCd", "aBCd", id="neighbours"),
        pytest.param("aBcd", "aBCd", "aBCd", id="the-same-change-counts-once"),
        pytest.param("axbcd", "aBcd", "axBcd", id="insertion-before-a-changed-line"),
        pytest.param("abxcd", "aBcd", "aBxcd", id="insertion-after-a-changed-line"),
        pytest.param("acd", "abcdx", "acdx", id="deletion"),
        pytest.param("abcd", "x", "x", id="only-theirs"),
    ],
)
def test_changes_of_different_lines_are_both_kept(mine, theirs, merged):
    assert merge_text(text("abcd"), text(mine), text(theirs)) == text(merged)
    assert merge_text(text("abcd"), text(theirs), text(mine)) == text(merged)


@pytest.mark.parametrize(
    ("mine", "theirs", "preferred"),
    [
        pytest.param("aXcd", "aYcD", "aXcD", id="one-line"),
        pytest.param("abcdx", "Abcdy", "Abcdx", id="insertions-at-one-place"),
        pytest.param("acd", "aBcd", "acd", id="deleted-and-changed"),
        pytest.param("ad", "abxcd", "ad", id="insertion-within-a-deletion"),
    ],
)
def test_changes_of_the_same_lines_overlap(mine, theirs, preferred):
    assert merge_text(text("abcd"), text(mine), text(theirs)) is None
    assert merge_preferring_mine(text("abcd"), text(mine), text(theirs)) == (text(preferred), True)


def test_line_endings_are_no_overlap():
    assert merge_text("a\nb", "A\r\nb", "a\nb\nc\n") == "A\r\nb\r\nc\r\n"


TWO = "add:\n- name: a\n  size: 1\n- name: b\n  size: 1\nuntil: 1h\nstartup: 1s\nafresh: all\n"
ONE = TWO.replace("- name: b\n  size: 1\n", "")


@pytest.mark.parametrize(
    ("base", "mine", "theirs"),
    [
        pytest.param(TWO, ONE, TWO.replace("1\nuntil", "9\nuntil"), id="a-removed-item-is-changed"),
        pytest.param(TWO, ONE, TWO.replace("until", "  queue: q\nuntil"), id="a-removed-item-gains-a-field"),
        pytest.param(ONE, TWO, ONE.replace("size: 1", "size: 9"), id="a-line-could-be-either-items"),
        pytest.param("a:\n- x\nb:\n- y\n", "a:\n- x\n", "a:\n- x\nb:\n- y\n- z\n", id="a-removed-list-grows"),
        pytest.param("a:\n    b:\n", "a:\n  b:\n", "a:\n    b:\n    c: 2\n", id="a-block-is-indented-anew"),
        pytest.param("a: 1\n---\nb: 1\n", "a: 1\n", "a: 1\n---\nb: 1\nc: 1\n", id="a-removed-document-grows"),
        pytest.param(
            TWO,
            TWO.replace("name: b\n", "name: b\n  labels: {x: y}\n"),
            TWO.replace("until", "  labels: {v: w}\nuntil"),
            id="both-add-one-key",
        ),
    ],
)
def test_a_line_never_lands_in_another_part_of_the_yaml(base, mine, theirs):
    assert merge_preferring_mine(base, mine, theirs) == (mine, True)
    assert merge_preferring_mine(base, theirs, mine) == (theirs, True)


def test_two_items_can_each_gain_the_same_key():
    mine, theirs = (TWO.replace(f"name: {name}\n", f"name: {name}\n  queue: {name}\n") for name in "ab")

    assert merge_text(TWO, mine, theirs) == mine.replace("name: b\n", "name: b\n  queue: b\n")
