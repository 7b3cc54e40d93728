import json

import pytest

from memstream.ops.importing.json_records import split_items
from memstream.ops.importing.sources import read_text

RECORDS = [{"user_id": "zoë", "content": f"line {n}\u2028 ] }}", "metadata": {"n": [{"a": n}]}} for n in range(3)]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "\n".join(LINES),
        "\r\n\r\n".join(LINES) + "\r\n",
        ",\n".join(LINES),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        "\n".join(json.dumps(record, indent=4) for record in RECORDS),
    ],
    ids=["lines", "crlf and blanks", "commas", "array", "indented array", "indented objects"],
)
def test_a_file_gives_the_same_records_however_it_was_saved(tmp_path, text, encoding):
    path = tmp_path / "events"
    path.write_bytes(text.encode(encoding))
    assert [json.loads(item.value) for item in split_items(read_text(path))] == RECORDS


@pytest.mark.parametrize(
    "broken", ["{oops", '{"content": "cut sho', '{"content":', "plain words", "[1, 2]", "{" * 5000]
)
def test_a_broken_line_costs_only_itself(broken):
    items = list(split_items("\n".join([LINES[0], "", broken, LINES[1], LINES[2]])))
    assert [(item.line, item.value.decode()) for item in items] == [
        (1, LINES[0]),
        (3, broken),
        (4, LINES[1]),
        (5, LINES[2]),
    ]


def test_a_broken_element_of_an_indented_array_costs_only_itself():
    items = list(split_items(json.dumps(RECORDS, indent=2).replace('"line 1', "line 1")))
    assert [json.loads(item.value) for item in (items[0], items[2])] == [RECORDS[0], RECORDS[2]]
    assert len(items) == 3


def test_a_broken_one_line_array_says_that_its_rest_is_unread():
    items = list(split_items(json.dumps(RECORDS).replace('"line 1', "line 1")))
    assert [item.last for item in items] == [False, True]
