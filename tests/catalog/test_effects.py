import pytest

from toolsift.catalog import Catalog, Effect, Tool, effect_of

NAMES = {
    Effect.READS: "get_order list_trash get_cancel_reason readNamespacedReplicaSet users.info "
    "conversations_history 查询天气 查询删除记录 订单列表",
    Effect.WRITES: "create_list list_add_item get_or_create_user find_and_replace set_status "
    "check_in log_out dropbox_upload run_query create_password_reset 发送邮件 修改订单状态",
    Effect.DESTROYS: "deleteUser DELETE-USER list_delete get_and_remove_item drop_table "
    "apps_uninstall 删除订单 查询并删除订单",
    Effect.UNKNOWN: "tidy weather dropbox 天气",
}


@pytest.mark.parametrize("effect", NAMES)
def test_a_name_says_what_a_tool_does(effect):
    for name in NAMES[effect].split():
        assert effect_of(Tool(name=name)) is effect, name


@pytest.mark.parametrize(
    ("name", "hints", "effect"),
    [
        ("tidy", {"destructiveHint": True}, Effect.DESTROYS),
        ("remove_label", {"destructiveHint": False}, Effect.WRITES),
        ("get_token", {"readOnlyHint": False}, Effect.WRITES),
        ("run_query", {"readOnlyHint": True}, Effect.READS),
        ("weather", {"readOnlyHint": True, "destructiveHint": True}, Effect.READS),
        ("delete_user", {"readOnlyHint": True}, Effect.DESTROYS),
    ],
)
def test_a_hint_cannot_excuse_a_name_that_acts(name, hints, effect):
    assert effect_of(Tool(name=name, annotations=hints)) is effect


@pytest.mark.parametrize(
    ("method", "path", "name", "effect"),
    [
        ("get", "/pets", None, Effect.READS),
        ("get", "/apps.uninstall", "apps_uninstall", Effect.DESTROYS),
        ("get", "/users/delete/{id}", None, Effect.DESTROYS),
        ("get", "/pods/{name}/exec", "connectCoreV1GetNamespacedPodExec", Effect.WRITES),
        ("get", "/oauth.token", "oauth_token", Effect.UNKNOWN),
        ("post", "/search", "search", Effect.UNKNOWN),
        ("put", "/pets", "getPets", Effect.WRITES),
        ("delete", "/pets", "getPets", Effect.DESTROYS),
    ],
)
def test_get_alone_proves_nothing(method, path, name, effect):
    operation = {"operationId": name} if name else {}
    [tool] = Catalog({"openapi": "3.0.0", "paths": {path: {method: operation}}})
    assert effect_of(tool) is effect
