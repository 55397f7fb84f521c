"""What a call to a tool may do, judged from its hints, its HTTP method and its name."""

import re
from enum import Enum

from toolsift._text import split_camel_case
from toolsift.catalog._tool import Tool


class Effect(Enum):
    """What a call may do. Only READS says that it changes nothing."""

    READS = "reads"
    WRITES = "writes"
    DESTROYS = "destroys"
    UNKNOWN = "unknown"


# The filter rules that pick tools by what they may do.
EFFECT_RULES = {
    "is:read-only": (Effect.READS,),
    "is:writing": (Effect.WRITES, Effect.DESTROYS, Effect.UNKNOWN),
    "is:destructive": (Effect.DESTROYS,),
}


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Whatever follows one of these is the thing that is read, as in `get_cancel_reason`.
_FETCHING = _words("get describe retrieve show 查询 获取 查看 查找 检索 列出 读取")
_READING = _FETCHING | _words(
    "list search read find fetch lookup query view check count browse inspect preview watch "
    "calculate compare analyze analyse estimate summarize translate explain ls grep glob "
    "搜索 查 检查 浏览 统计 计算 分析 比较 预览 翻译"
)
# These make a name read only if it has no verb at all, as in `conversations_history`.
_READ_NOUNS = _words(
    "info status history details detail stats statistics log logs diff members replies "
    "identity whoami health metrics tree summary 列表 详情 信息 状态 历史"
)
_DESTROYING = _words(
    "delete destroy purge erase wipe remove truncate terminate revoke kill uninstall cancel "
    "deprovision expunge prune evict overwrite unlink rm rmdir del "
    "删除 删掉 移除 清空 清除 销毁 注销 作废 撤销 取消 卸载 终止 吊销 抹除"
)
_WRITING = _words(
    "create add update edit modify write insert upsert append replace rename move send submit "
    "publish unpublish save upload enable disable activate deactivate approve reject assign "
    "unassign subscribe unsubscribe connect disconnect attach detach exec install restart reboot "
    "restore unarchive unlock unblock apply pay buy sell withdraw register unregister logout "
    "logoff signout toggle "
    "创建 新建 新增 添加 更新 修改 编辑 写入 插入 替换 重命名 发送 提交 保存 上传 启用 禁用 停用 "
    "安装 重启 购买 拒绝"
)
# These are nouns too: `list_trash` and `get_order` only read.
_DESTROYING_OR_NOUN = _words("drop trash void rollback suspend clear reset flush discard 重置 回滚")
_WRITING_OR_NOUN = _words(
    "set put post patch push merge commit order book reserve schedule transfer refund charge "
    "run execute start stop pause resume trigger launch deploy open close archive lock block ban "
    "kick join leave invite share mark pin unpin reply forward comment copy import sync change "
    "grant request manage click fill type press drag login signin checkout checkin fork "
    "设置 发布 预订 预约 下单 支付 转账 退款 执行 运行 启动 停止 打开 关闭 审批 分配 邀请 分享 "
    "回复 转发 导入 同步 合并 移动 申请 注册 登录 订阅"
)
# A second action follows one of these, as in `get_or_create_user`.
_CONJUNCTIONS = _words("and or then 并 或 然后")

_VERBS = _READING | _DESTROYING | _WRITING | _DESTROYING_OR_NOUN | _WRITING_OR_NOUN
_KNOWN = _VERBS | _READ_NOUNS | _CONJUNCTIONS
# Chinese has no spaces, so its known words are picked out of the name, longest first.
_CHINESE = sorted((word for word in _KNOWN if not word.isascii()), key=len, reverse=True)
_WORD = re.compile("|".join(["[a-z]+", *_CHINESE]))
# `check_in` and `log_out` act, though their first words only read.
_PHRASAL_VERB = re.compile(r"(?<![a-z])(check|log|sign)[^a-z](in|out|off)(?![a-z])")
_PATH_PARAMETER = re.compile(r"\{[^}]*\}")

# RFC 9110, section 9.2.1. Real APIs do not keep to it: Slack's `apps.uninstall` is a GET.
_SAFE_METHODS = frozenset(("GET", "HEAD", "OPTIONS", "TRACE", "QUERY"))
_FROM_WORST = (Effect.DESTROYS, Effect.WRITES, Effect.READS, Effect.UNKNOWN)


def effect_of(tool: Tool) -> Effect:
    """What a call may do. Where hints, method and name disagree, the worse one counts.

    Hints and names are the tool's own word. Whether to trust their author is the caller's choice.
    """
    method = _method_of(tool)
    if method == "DELETE":
        return Effect.DESTROYS
    hint = tool.annotations.get("readOnlyHint")
    # An operation's hint is made from its method, and is no second opinion.
    hinted_read_only = hint is True and not method
    destructive = tool.annotations.get("destructiveHint")
    # MCP gives `destructiveHint` no meaning on a read-only tool, and some SDKs set it on all.
    if destructive is True and not hinted_read_only:
        return Effect.DESTROYS

    named = _worst(
        _effect_of_name(tool.original_name, claims_to_read=hinted_read_only),
        _effect_of_path(tool),
    )
    if named is Effect.DESTROYS and destructive is False:
        return Effect.WRITES
    if named in (Effect.DESTROYS, Effect.WRITES):
        return named
    if hinted_read_only:
        return Effect.READS
    if hint is False:
        return Effect.WRITES
    if method == "POST" and named is Effect.READS:
        # Searches are often POSTs, but so is all that writes.
        return Effect.UNKNOWN
    if method and method not in _SAFE_METHODS:
        return Effect.WRITES
    return named


def _method_of(tool: Tool) -> str:
    if tool.http:
        return tool.http.method
    # The server stores an operation without its method, but with the hint that was made from it.
    if tool.format == "openapi" and tool.annotations.get("readOnlyHint") is True:
        return "GET"
    return ""


def _known_words(name: str) -> list[str]:
    text = _PHRASAL_VERB.sub(r"\1\2", split_camel_case(name).lower())
    return [word for word in _WORD.findall(text) if word in _KNOWN]


def _effect_of_name(name: str, *, claims_to_read: bool) -> Effect:
    """The worst that any word of a name says. `claims_to_read` settles words that may be nouns."""
    effect = Effect.UNKNOWN
    reading_verb = ""
    words = _known_words(name)
    for word in words:
        if word in _CONJUNCTIONS:
            reading_verb = ""
        elif reading_verb in _FETCHING:
            continue
        elif word in _DESTROYING:
            return Effect.DESTROYS
        elif word in _WRITING:
            effect = _worst(effect, Effect.WRITES)
        elif word in _READING:
            reading_verb = word
            effect = _worst(effect, Effect.READS)
        elif reading_verb or claims_to_read:
            continue
        elif word in _DESTROYING_OR_NOUN and effect is Effect.UNKNOWN:
            # After another verb it is that verb's object, as in `create_password_reset`.
            return Effect.DESTROYS
        elif word not in _READ_NOUNS:
            effect = _worst(effect, Effect.WRITES)
    if effect is Effect.UNKNOWN and not _READ_NOUNS.isdisjoint(words):
        return Effect.READS
    return effect


def _effect_of_path(tool: Tool) -> Effect:
    """A path that ends in a verb acts, even if the operation's name starts with `get`."""
    if tool.http is None:
        return Effect.UNKNOWN
    last_segment = _PATH_PARAMETER.sub("", tool.http.path).rstrip("/").rpartition("/")[2]
    for word in _known_words(last_segment):
        if word in _FETCHING:
            break
        if word in _DESTROYING:
            return Effect.DESTROYS
        if word in _WRITING:
            return Effect.WRITES
    return Effect.UNKNOWN


def _worst(one: Effect, other: Effect) -> Effect:
    return min(one, other, key=_FROM_WORST.index)
