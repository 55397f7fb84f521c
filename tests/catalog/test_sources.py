from toolsift.catalog import Catalog, Tool, source_aliases, sources_of


def names(root, *given):
    found = sources_of([root / each for each in given])
    return {file.relative_to(root).as_posix(): name for file, name in found.items()}


def touch(root, name):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).touch()


def test_a_file_keeps_its_source_as_others_of_its_stem_arrive(tmp_path):
    before = {}
    for name in ("a/billing/admin.json", "a/admin.json", "a/admin.yaml", "a/hr/admin.json"):
        touch(tmp_path, name)
        now = names(tmp_path, "a")
        assert now.items() >= before.items()
        before = now
    assert set(before.values()) == {"admin", "admin.yaml", "billing-admin", "hr-admin"}


def test_a_later_folder_gives_way(tmp_path):
    touch(tmp_path, "a/tools.json")
    touch(tmp_path, "b/tools.json")
    assert names(tmp_path, "a", "b") == {"a/tools.json": "tools", "b/tools.json": "b-tools"}


def test_a_tool_knows_the_other_names_of_its_file(tmp_path):
    touch(tmp_path, "billing/admin.json")
    (tmp_path / "billing/admin.json").write_text('[{"name": "refund"}]')
    [tool] = Catalog.load(tmp_path)
    assert {"admin", "admin.json", "billing-admin"} <= source_aliases(tool)
    assert "hr-admin" not in source_aliases(tool)
    assert not source_aliases(Tool(name="refund", source="billing-admin"))
