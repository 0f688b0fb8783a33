import pytest

from streamkde.files import Reader, Spelling
from streamkde.records import Roles


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a file whose target is `label`, into a list of records."""

    def read(content, roles=None, limit=None, **spelling):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(
            Reader(path, roles or Roles("label"), Spelling(**spelling), limit=limit).records()
        )

    return read


@pytest.fixture(params=["one block", "many blocks"])
def blocks(request, monkeypatch):
    """Run a test again with block boundaries after every line or two."""
    if request.param == "many blocks":
        monkeypatch.setattr("streamkde.files.source.OPENING", 12)
        monkeypatch.setattr("streamkde.files.formats.delimited.BLOCK", 60)
        monkeypatch.setattr("streamkde.files.formats.delimited.BLOCK_PER_COLUMN", 1)
        monkeypatch.setattr("streamkde.files.formats.objects.BLOCK", 1)
        monkeypatch.setattr("streamkde.files.formats.lines.READ", 7)
