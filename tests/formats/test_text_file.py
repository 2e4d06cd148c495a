"""Every documented encoding reads as what was typed, however little there is to tell it by."""

import codecs

import pytest

from stream_sim.formats.text_file import read_text
from stream_sim.support.errors import InputError

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
WESTERN = ["a: 1\n", "name: µ\n", "area: 1 mm²", "Layer;M;N;K\nGröße;1;2;3\n", "# – “x”\n", "name: a+b-c ~{x~}\n"]


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "f").write_bytes(content)
        return read_text(tmp_path / "f", "f")

    return read


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@pytest.mark.parametrize("text", WESTERN)
def test_tiny_files(read, text, encoding):
    assert read(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("text", ["name: 核\n", "Layer\tTime (ms)\n卷积\t1,5\n"])
def test_tiny_files_in_chinese(read, text, encoding):
    assert read(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_come_late(read, encoding):
    text = "# a comment\n" * 50_000 + "name: café\n"
    assert read(text.encode(encoding)) == text


@pytest.mark.parametrize("content", [bytes(range(256)), codecs.BOM_UTF16_LE + b"a", b"a: 1\nb: \a", b"a: \x81"])
def test_what_is_not_text_is_refused(read, content):
    with pytest.raises(InputError, match="f: this is not text"):
        read(content)
