import re
import shutil

import pytest

import waybill
from tests.site import REPOSITORY

STEPS = """
- id: customer
  path: customers
  if: [{field: Guest, op: is_empty}]
  mappings: [{to: code, from: Code, required: business}]
- id: order
  path: orders
  mappings:
    - {to: customer, from: Steps.customer.id}
    - {list: lines, from: "Lines[*]", mappings: [{to: n, from: N}, {to: id, transform: new_guid}]}
"""


def run(desk, case):
    desk.steps(STEPS)
    desk.write("tests/orders.yaml", "route: items\ncases:\n- name: one\n  " + case.replace("\n", "\n  "))
    return desk.command("test")


@pytest.mark.parametrize(
    "case",
    [
        "record: {Code: 007}\nresponses: {customer: {id: 1.0}}\ndocuments: {order: {customer: 1}}",
        "record: {Guest: true}\ndocuments: {customer: null}",
        "record: {}\nerrors: [{step: customer, target: code, message: missing}]",
        "record: {Code: a, Lines: [{N: 1}]}\ndocuments: {order: {lines: [{n: 1}]}}\n"
        "ignore: ['order.lines[*].id']",
    ],
)
def test_a_case_that_holds(desk, case):
    result = run(desk, case)
    assert (result.exit_code, result.stdout) == (0, "1 passed, 0 failed.\n")


@pytest.mark.parametrize(
    ("case", "line", "said"),
    [
        (
            "record: {Code: a}\ndocuments:\n  customer:\n    code: b",
            7,
            'customer.code: expected "b", got "a"',
        ),
        ("record: {Code: 1}\ndocuments: {customer: {code: true}}", 5, "expected true, got 1"),
        ("record: {Code: a}\ndocuments: {customer: {}}", 5, 'expected nothing at customer.code, got "a"'),
        ("record: {Code: a}\ndocuments: {order: {lines: [1]}}", 5, "expected [1], got nothing"),
        ("record: {Guest: 1}\ndocuments: {customer: {}}", 5, "gave no document"),
        ("record: {Code: a}\ndocuments: {customer: null}", 5, "expected null"),
        ("record: {}\ndocuments: {customer: {}}", 3, "unexpected error in customer, code"),
        ("record: {Code: a}\nerrors: [{target: code}]", 5, "did not occur"),
    ],
)
def test_a_failure_cites_its_line_and_field(desk, case, line, said):
    result = run(desk, case)
    heading, failure, _ = result.stdout.splitlines()
    assert (result.exit_code, heading) == (1, "tests/orders.yaml:3: failed: one")
    assert f"tests/orders.yaml:{line}:" in failure and said in failure


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("record: {}", "expects nothing"),
        ("record: {}\ndocuments: {ordr: {}}", 'did you mean "order"?'),
        ("record: {}\ndocument: {order: {}}", 'did you mean "documents"?'),
        ("record: {}\nresponses: {custmer: {}}\ndocuments: {order: {}}", 'did you mean "customer"?'),
    ],
)
def test_a_mistake_in_a_case_is_a_wrong_configuration(desk, case, said):
    result = run(desk, case)
    assert result.exit_code == 2 and "tests/orders.yaml:" in result.stderr and said in result.stderr


def test_no_test_at_all_is_no_success(desk):
    assert "no saved tests" in desk.command("test").stderr
    assert desk.command("test", "tests/absent.yaml").exit_code == 2


def test_the_demo_project_and_the_manual_agree_with_the_commands(desk):
    shutil.copytree(REPOSITORY / "waybill/demo_project", desk.folder, dirs_exist_ok=True)
    manual = (REPOSITORY / "docs/trying-mappings.md").read_text("utf-8")
    desk.write("tests/manual.yaml", re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])
    assert desk.json("test")[1]["failed"] == 0
    assert [case.passed for case in waybill.load(desk.folder).test("tests/manual.yaml")] == [True, True]
    record, printed = re.search(r"\$ echo '(.*?)' \| waybill map items\n(.*?)```", manual, re.DOTALL).groups()
    assert desk.command("map", "items", typed=record).stdout == printed
