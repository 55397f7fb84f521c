import pytest

from toolsift.catalog import may_be_same_file, sources_of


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


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("admin", "billing-admin", True),
        ("api.json", "api", True),
        ("x-tools", "y-tools", False),
        ("admin", "sysadmin", False),
        ("", "admin", False),
    ],
)
def test_names_of_one_file(one, other, same):
    assert may_be_same_file(one, other) is same
