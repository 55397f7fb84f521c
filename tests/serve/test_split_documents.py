import json

from toolsift.serve.storage._files import Files, Loaded


def test_an_edit_to_a_part_of_a_split_document_is_noticed(tmp_path):
    root, part = tmp_path / "api.json", tmp_path / "list.json"
    root.write_text(json.dumps({"openapi": "3.0.3", "paths": {"/a": {"$ref": "list.json"}}}))
    part.write_text(json.dumps({"get": {"operationId": "list_bikes"}}))
    files = Files([root])
    loaded = files.load(Loaded())
    before = files.stamp()

    part.write_text(json.dumps({"get": {"operationId": "list_free_bikes"}}))
    assert files.stamp() != before
    assert files.load(loaded).catalog.names == ("list_free_bikes",)
