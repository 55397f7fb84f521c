from toolsift.messages._request import Request, read_request


def test_a_role_is_read_in_any_case():
    turns = [("user", "first"), ("ASSISTANT", "reply"), (" User ", "second")]
    read = read_request([{"role": role, "content": text} for role, text in turns])
    assert read == Request("second", ("first",), "reply", ((), (), ()))
