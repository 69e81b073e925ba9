import copy
import json

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from fdesl_tasks.kinds.documents.rows import SETTLED_DOCUMENTS
from tests.ingest.landing import DAY, bound, read

KIND = bound("documents", max_terms=5)


def rows(*lines, vocabulary=None):
    observations = read(
        "documents", "id,language,text\n" + "".join(f"{line}\n" for line in lines)
    ).observations
    return KIND.build_rows(observations, DAY, [], vocabulary or {})


def test_the_weights_are_those_of_scikit_learn():
    texts = ["list the files the files", "copy the files", "the end"]
    table = rows(*(f"{n},en,{text}" for n, text in enumerate(texts))).table
    expected = TfidfVectorizer(sublinear_tf=True).fit_transform(texts).toarray()
    np.testing.assert_allclose(table.drop("id", "time").to_numpy(), expected, atol=1e-4)


def test_one_id_in_two_languages_is_one_row_and_an_absent_language_is_null():
    table = rows("both,en,cat", "both,zh,小猫", "one,en,dog").table.drop("time")
    assert table.columns == ["id", "en:cat", "en:dog", "zh:小猫"]
    assert table.rows() == [("both", 1, 0, 1), ("one", 0, 1, None)]


def test_a_young_vocabulary_grows_up_to_its_bound_and_keeps_its_weights():
    first = json.loads(json.dumps(rows("1,en,aa bb", "2,en,aa").vocabulary))
    before = copy.deepcopy(first)
    second = rows("3,en,bb cc dd ee ff", vocabulary=first).vocabulary
    assert first == before
    idf = KIND.row_recipe(second)["idf"]["en"]
    assert sorted(idf) == ["aa", "bb", "cc", "dd", "ee"]
    assert idf.items() >= KIND.row_recipe(first)["idf"]["en"].items()


def test_a_settled_vocabulary_gives_the_same_columns_every_day():
    settled = rows(*(f"{n},en,aa bb" for n in range(SETTLED_DOCUMENTS))).vocabulary
    later = rows("x,en,unheard words", vocabulary=settled)
    assert later.vocabulary == settled
    assert later.table.drop("time").rows(named=True) == [{"id": "x", "en:aa": 0, "en:bb": 0}]
