import pytest

from forgeryzoo.datamodules import UserError
from forgeryzoo.datamodules.common.files import read_json
from forgeryzoo.datamodules.common.outputs import OutputFolder, claim_file, written_by


def test_a_folder_replaces_only_what_its_command_wrote(tmp_path):
    (tmp_path / "theirs.html").write_text("mine")
    first = OutputFolder(tmp_path, "one")
    for name in ("a.html", "maps/old.png", "edited.html"):
        first.write(name, "first")
    (tmp_path / "edited.html").write_text("by hand")
    second = OutputFolder(tmp_path, "one")  # as after a kill: the first never finished
    second.write("a.html", "second")
    for folder, name in ((second, "theirs.html"), (second, "edited.html"), (OutputFolder(tmp_path, "two"), "a.html")):
        with pytest.raises(UserError, match="was not written by this command"):
            folder.write(name, "lost")
    second.finish()
    left = {path.name: path.read_text() for path in tmp_path.glob("[!.]*")}
    assert left == {"a.html": "second", "theirs.html": "mine", "edited.html": "by hand"}
    assert written_by("one", tmp_path.glob("*.html")) == {tmp_path / "a.html"}


def test_a_file_is_refused_if_it_is_an_input_or_of_another_kind(tmp_path):
    (path := tmp_path / "out.json").write_text('{"ours": true}')
    (link := tmp_path / "link.json").symlink_to(path)
    assert claim_file(path, [], lambda file: read_json(file)["ours"]) == path
    with pytest.raises(UserError, match="is an input"):
        claim_file(path, [link], read_json)
    path.write_text("a,b")
    with pytest.raises(UserError, match="was not written"):
        claim_file(path, [], read_json)
