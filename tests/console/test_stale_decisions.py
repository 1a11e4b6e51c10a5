from tests.delivery.orders import booked
from tests.delivery.situations import NEW_ORDER, lose_the_answer, open_cases
from tests.site import wait_until
from waybill.sandbox import Fault


def test_it_is_not_there_counts_only_for_the_attempt_that_the_page_showed(site, open_console):
    lose_the_answer(site, stored=False)
    clerk = open_console(java_script_enabled=False)
    clerk.follow_first_link()

    def open_tab(*buttons):
        clerk.page = clerk.page.context.new_page()
        clerk.visit("cases")
        clerk.press("W1", *buttons)
        return clerk.page

    def confirm(tab):
        clerk.page = tab
        if tab.get_by_role("button", name="It is not there").count():
            clerk.press("It is not there")
        if tab.get_by_role("button", name="Confirm").count():
            clerk.press("Confirm")
        tab.wait_for_load_state()
        wait_until(lambda: not site.workspace.status("orders").routes[0].running)

    first, at_the_question, at_the_case = open_tab("It is not there"), open_tab("It is not there"), open_tab()
    site.erp.faults.append(lost := Fault(**NEW_ORDER, status=502))
    for tab in (first, at_the_question, at_the_case):
        confirm(tab)
        assert (lost.fired, booked(site), list(open_cases(site))) == (1, {}, ["W1"])

    confirm(open_tab())
    assert (booked(site), open_cases(site)) == ({"W1": 1}, {})
