"""A person's decision is checked, covers only what they saw, and can be taken back."""

import pytest

from tests.delivery.orders import CUSTOMER, booked, buyers, import_orders, order_step, place
from tests.delivery.situations import NEW_ORDER, SALES, lose_the_answer, open_cases, sell
from tests.site import counts
from waybill import ConfigError
from waybill.operations.cases import dismiss
from waybill.sandbox import Fault


def test_a_second_not_there_is_refused_when_the_resend_was_lost_too(site):
    route = lose_the_answer(site, stored=False)
    site.erp.faults.append(Fault(**NEW_ORDER, status=502, after_commit=True))
    route.resolve("W1", how="not_there")
    second = site.command("cases", "resolve", "orders", "W1", "--not-there")
    assert (booked(site), second.exit_code, list(open_cases(site))) == ({"W1": 1}, 2, ["W1"])


def test_a_repeated_command_does_not_give_its_key_to_the_next_step(site):
    import_orders(site)
    place(site, 1)
    site.erp.faults.append(Fault(method="POST", match="BusinessPartners", status=400))
    site.run("orders")
    site.erp.faults.append(Fault(**NEW_ORDER, status=400))
    command = ["cases", "resolve", "orders", "W1", "--key", "C10001", "--anyway"]
    assert [site.command(*command).exit_code for _ in range(2)] == [1, 2]
    site.workspace.route("orders").retry("W1")
    assert (booked(site), open_cases(site)) == ({"W1": 1}, {})


def test_a_decision_holds_only_for_the_attempt_that_it_names(site):
    route = lose_the_answer(site, stored=False)
    (seen,) = site.workspace.cases()
    site.erp.faults.append(Fault(**NEW_ORDER, status=502))
    route.resolve("W1", how="not_there", attempt=seen.attempt)
    with pytest.raises(ConfigError):
        route.resolve("W1", how="not_there", attempt=seen.attempt)
    assert booked(site) == {}
    (current,) = site.workspace.cases()
    site.command("cases", "resolve", "orders", "W1", "--not-there", "--attempt", current.attempt)
    assert (booked(site), open_cases(site)) == ({"W1": 1}, {})


@pytest.mark.parametrize("padding", [0, 20_000])
def test_a_dismissal_does_not_cover_a_version_that_came_after_the_page_was_shown(site, padding):
    def dismiss_as_seen(case):
        return site.workspace.access.call(dismiss, "orders", ["W1"], {"W1": case.attempt})

    import_orders(site, order_step(), source=SALES)
    sell(site, "W1", lines=[{"sku": "unknown", "quantity": 1}], unread="x" * padding)
    site.run("orders")
    (seen,) = site.workspace.cases()
    sell(site, "W1", lines=[{"sku": "unknown", "quantity": 2}], unread="x" * padding)
    site.run("orders")
    with pytest.raises(ConfigError, match="look at it once more"):
        dismiss_as_seen(seen)
    (current,) = site.workspace.cases()
    site.run("orders")  # another try of the same version
    assert (dismiss_as_seen(current), open_cases(site)) == (1, {})


def enter_by_hand(site, number):
    lines = [{"LineNum": 0, "ItemCode": "A00002", "Quantity": 5}]
    return site.erp.add("Orders", {"CardCode": "C10002", "NumAtCard": number, "DocumentLines": lines})


@pytest.mark.parametrize("key", ["none", "empty", "text", "another order's", "DocNum"])
def test_there_is_refused_with_a_wrong_key(site, key):
    lose_the_answer(site, stored=True)
    (order,) = site.erp.records("Orders")
    other = enter_by_hand(site, "by phone")
    assert order["DocNum"] != order["DocEntry"]
    options = {
        "none": ["--there"],
        "empty": ["--there", "--key", ""],
        "text": ["--key", "abc"],
        "another order's": ["--key", str(other["DocEntry"])],
        "DocNum": ["--key", str(order["DocNum"])],
    }
    refusal = site.command("cases", "resolve", "orders", "W1", *options[key])
    assert (refusal.exit_code, list(open_cases(site))) == (2, ["W1"])
    assert site.command("cases", "resolve", "orders", "W1", "--key", str(order["DocEntry"])).exit_code == 0
    assert (booked(site)["W1"], open_cases(site)) == (1, {})


def test_a_wrong_there_is_taken_back_by_not_there(site):
    route = lose_the_answer(site, stored=False)
    route.resolve("W1", how="there", target_key=enter_by_hand(site, "by phone")["DocEntry"], anyway=True)
    assert (booked(site), open_cases(site)) == ({"by phone": 1}, {})
    route.resolve("W1", how="not_there")
    assert booked(site) == {"by phone": 1, "W1": 1}
    with pytest.raises(ConfigError):  # the target itself has confirmed this one
        route.resolve("W1", how="not_there")


def test_a_wrong_key_is_corrected_by_the_right_one(site):
    route = lose_the_answer(site, stored=True)
    (order,) = site.erp.records("Orders")
    route.resolve("W1", how="there", target_key=enter_by_hand(site, "by phone")["DocEntry"], anyway=True)
    route.resolve("W1", how="there", target_key=order["DocEntry"])
    assert site.workspace.history(key="W1")[0].target_key == str(order["DocEntry"])
    assert booked(site) == {"by phone": 1, "W1": 1}


class Customer:
    """One that was imported, and that both sides then edit."""

    def __init__(self, site):
        self._site, self._ours = site, {"company": "Buyer", "phone": "1"}
        import_orders(
            site, CUSTOMER | {"mappings": [*CUSTOMER["mappings"], {"to": "Phone1", "from": "phone"}]}
        )
        self.we_change()

    def we_change(self, **changes):
        self._ours |= changes
        place(self._site, 1, **self._ours)
        return counts(self._site.run("orders"))

    def they_change(self, **changes):
        self._site.erp.update("BusinessPartners", buyers(self._site)[0]["CardCode"], changes)

    def keep(self, side):
        self._site.workspace.route("orders").resolve("W1", how=side)

    @property
    def name_and_phone(self):
        (partner,) = buyers(self._site)
        return partner["CardName"], partner["Phone1"]


@pytest.fixture
def customer(site):
    return Customer(site)


def test_a_conflict_names_every_field_that_keep_ours_overwrites(site, customer):
    customer.they_change(CardName="Their name", Phone1="their phone")
    assert customer.we_change(company="Our name", phone="our phone") == {"conflict": 1}
    reason = site.workspace.cases()[0].reason
    assert [text for text in ("CardName", "Their name", "Phone1", "their phone") if text not in reason] == []
    customer.keep("ours")
    assert (customer.name_and_phone, open_cases(site)) == (("Our name", "our phone"), {})


def test_keep_ours_leaves_a_field_that_only_they_changed(site, customer):
    customer.they_change(CardName="Their name", Phone1="their phone")
    assert customer.we_change(company="Our name") == {"conflict": 1}
    customer.keep("ours")
    assert (customer.name_and_phone, open_cases(site)) == (("Our name", "their phone"), {})


def test_keep_ours_does_not_settle_a_conflict_that_arose_after_the_case(site, customer):
    customer.they_change(CardName="Their name")
    assert customer.we_change(company="Our name", phone="our phone") == {"conflict": 1}
    customer.they_change(Phone1="their phone")
    customer.keep("ours")
    assert (customer.name_and_phone[1], open_cases(site)) == ("their phone", {"W1": "conflict"})


def test_keep_theirs_still_sends_the_fields_that_are_not_in_conflict(customer):
    customer.they_change(CardName="Their name")
    assert customer.we_change(company="Our name", phone="2") == {"conflict": 1}
    customer.keep("theirs")
    assert customer.name_and_phone == ("Their name", "2")
    assert (customer.we_change(phone="3"), customer.name_and_phone) == ({"succeeded": 1}, ("Their name", "3"))


@pytest.mark.parametrize(("option", "invoiced"), [("--backfill", ["W1", "W2"]), ("--no-backfill", ["W2"])])
def test_activate_asks_whether_a_new_create_only_step_applies_to_earlier_records(site, option, invoiced):
    def route_with(*paths):
        steps = [
            {"id": path, "path": path, "mappings": [{"to": "number", "from": "number"}]} for path in paths
        ]
        site.write("routes/orders.yaml", {"source": SALES, "target": "shop", "steps": steps})

    route_with("bookings")
    sell(site, "W1")
    site.run("orders")
    route_with("bookings", "invoices")
    question = site.command("activate")
    assert (question.exit_code, f"{option} orders/invoices" in question.stderr) == (2, True)
    assert site.command("activate", option, "orders/invoices").exit_code == 0
    sell(site, "W2")
    for force in (False, True):
        assert not site.run("orders", force=force).needs_attention
        assert sorted(one["number"] for one in site.shop.records("invoices").values()) == invoiced
    assert len(site.shop.records("bookings")) == 2


def test_a_forced_run_does_not_book_an_order_that_was_dismissed(site):
    import_orders(site, order_step(find=False), source=SALES)
    sell(site, "W1")
    site.erp.faults.append(Fault(**NEW_ORDER, status=400))
    site.run("orders")
    site.workspace.route("orders").dismiss("W1")
    assert (counts(site.run("orders", force=True)), booked(site)) == ({"skipped": 1}, {})
    site.workspace.route("orders").transfer("W1")
    assert booked(site) == {"W1": 1}


def test_not_there_for_a_whole_cause_posts_no_draft_again(site):
    import_orders(site, order_step())
    site.erp.needs_approval = lambda _: True
    place(site, 1)
    site.run("orders")
    (cause,) = site.workspace.causes()
    refusal = site.command("cases", "resolve", "orders", "--cause", cause.id, "--not-there")
    assert (len(site.erp.records("Drafts")), refusal.exit_code) == (1, 2)
