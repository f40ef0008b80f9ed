import pytest

from stream_recs.model.content.words import words_of


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("CRÈME Brûlée", "creme brulee"),
        ("Straße", "STRASSE"),
        ("İSTANBUL", "istanbul"),
        ("Łódź", "lodz"),
        ("ΟΔΌΣ", "οδος"),
        ("Ёлка", "елка"),
        ("كِتَاب", "كتاب"),
        ("\uff34\uff36 ｶﾞﾗｽ", "tv ガラス"),
        ("Schindler\u2019s", "Schindler's"),
        ("<p class='x'>tea &amp; cake</p> https://example.com/a.jpg", "tea cake"),
        ("snake_case é", "snake case e"),
    ],
)
def test_spellings_give_the_same_words(one, other):
    assert words_of(one) == words_of(other) != []


def test_vowel_signs_stay_in_their_words():
    assert words_of("हिन्दी किताब") == ["हिन्दी", "किताब"]


def test_a_script_without_spaces_gives_pairs_of_characters():
    assert words_of("iPhone用ケース") == ["iphone", "用ケ", "ケー", "ース", "用"]


def test_markup_does_not_use_up_the_limit():
    assert words_of(f"<div style='{'x' * 100}'>green tea</div> and more", 11) == ["green", "tea"]


@pytest.mark.parametrize("text", ["", "  ", "!!!", "🙂", "\u0301"])
def test_text_with_no_words(text):
    assert words_of(text) == []
