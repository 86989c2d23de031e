"""Channel tables as people and spreadsheets save them."""

import numpy as np
import pytest

from hepsearch_root.errors import InputError
from hepsearch_root.io.channel_table import read_channel_table, table_from_columns
from hepsearch_root.model.counting_table import CountingChannel

EXPECTED = [CountingChannel("µµ low", 7, 1.25, 0.5), CountingChannel("007", 1250, 1200.5, 0)]

SAVED = {
    "clean": "name,n,b,b_error\nµµ low,7,1.25,0.5\n007,1250,1200.5,0\n",
    "semicolons": "name;n;b;b_error\r\nµµ low;7;1,25;0,5\r\n007;1250;1200,5;0\r\n",
    "thousands": "name;n;b;b_error\nµµ low;7;1,25;0,5\n007;1.250;1.200,5;0\n",
    "quoted commas": 'name,n,b,b_error\nµµ low,7,"1,25","0,5"\n007,1250,"1200,5",0\n',
    "case and order": "\ufeffB Error, N ,Channel,B\n0.5,7,µµ low,1.25\n0,1.25E+03,007,1200.5",
    "title": "Yields, run 3;;;\n;;;\nName;N;B;B_error\n\nµµ low;7;1,25;0,5\n;;;\n007;1250;1200,5;0\n;;;\n",
    "tabs": "# name\tn\tb\tb_error\n# a comment\nµµ low\t7\t1.25\t0.5\t\n007\t1250\t1200.5\t0\t\n",
    "sd": "name,n,b,SD\nµµ low,7,1.25,0.5\n007,1250,1200.5,0\n",
    "plus minus": "name,n,b,+/-\nµµ low,7,1.25,0.5\n007,1250,1200.5,0\n",
    "ignored": "name,n,sigma_b,b,Z (ignored)\nµµ low,7,0.5,1.25,3\n007,1250,0,1200.5,1\n",
    "row numbers": ",name,n,b,b_error\n0,µµ low,7,1.25,0.5\n1,007,1250,1200.5,0\n",
}


def read(tmp_path, content):
    (path := tmp_path / "table.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_channel_table(path)


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_channels(form, tmp_path):
    table = read(tmp_path, SAVED[form])
    assert (table.channels, table.warnings) == (EXPECTED, ())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name;n;b\na;7;1,250\n", "line 2: '1,250' could have decimals or thousands"),
        ("name;n;b\na;7;1,5\nb;7;2.5\n", "mixes decimal points and decimal commas"),
        ("name,n,b\na,7,1,5\n", "line 2 has a cell under no heading"),
        ("name,n,b\na,7,#DIV/0!\n", "line 2: b must be a number"),
        ("name,n,b\na,7,1\n# b,9,1\n", "line 3 starts with # as a comment does"),
        ("name,n,b\na,7,\n", "line 2, channel 'a': b is missing"),
        ("name,n,m,tau\na,7,3,\n", "tau is missing"),
        ("name,n,b,b_error\na,7,1,0.5\nb,7,1,\n", "line 3, channel 'b': b_error is missing"),
        ("name,n,b,m,tau\na,7,1,3,2\n", "give the background in one way"),
        ("name,n,b\na,-7,1\n", "n must be 0 or more"),
        ("name,n,b\na,7,1\na,2,1\n", "line 2 has the same name"),
        ("name,n,b\na,7,1\nTotal,7,1\n", "count every event twice"),
        ("name,n,b,syst\na,7,1,0.2\n", "'syst', which may hold an uncertainty"),
        ("name,n,b,spread\na,7,1,10%\n", "unknown column 'spread'"),
        ("name,n,sd,b\na,7,2,1\n", "unknown column 'sd'"),
        ("name,n,b,B\na,7,1,2\n", "'b' appears 2 times"),
        ("name,n,b,mass\na,7,1,5\nb,7,1,\n", "line 3 has no mass"),
        ("name,seen,expected\na,7,1\n", "is a header with the columns"),
        ("name,n,b\n", "has 0 channels"),
        ("name,n,b\nµ,7,1\n".encode("latin-1"), "not UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(content, cause, tmp_path):
    with pytest.raises(InputError, match=r"table\.csv") as refusal:
        read(tmp_path, content)
    assert cause in str(refusal.value)


def test_all_names_may_start_with_a_hash(tmp_path):
    assert [channel.name for channel in read(tmp_path, "name,n,b\n#1,7,1\n#2,3,1\n").channels] == ["#1", "#2"]


def test_an_unused_column_is_reported(tmp_path):
    assert read(tmp_path, "name,n,b,remarks\na,7,1,new\n").warnings == ("The column 'remarks' is not used.",)


def test_columns_in_memory():
    columns = {"Name": ["µµ low", "007"], "n": np.array([7, 1250]), "b": (1.25, 1200.5), "b_error": [0.5, 0]}
    assert table_from_columns(columns | {"m": [np.nan, None]}).channels == EXPECTED
    assert table_from_columns({"n": [7], "b": [2], "std": [0.5]}).channels[0].b_error == 0.5
    with pytest.raises(InputError, match="unknown column 'spread'"):
        table_from_columns(columns | {"spread": [1.0, 2.0]})
    with pytest.raises(InputError, match="one length"):
        table_from_columns({"n": [1, 2], "b": [1]})
