from concurrent.futures import ThreadPoolExecutor

from rsvr.service.jobs.slots import Slots, Ticket


def test_the_later_of_two_long_fits_gives_way_to_a_quick_job_and_to_no_other(eventually):
    slots, order = Slots(cores=8), []
    first, second = Ticket(long=True), Ticket(long=False)

    def run(ticket):
        with slots.hold(ticket):
            order.append("long" if ticket.long else "quick")

    with ThreadPoolExecutor(2) as pool, slots.hold(first):
        assert slots.threads_each() == 8
        pool.submit(run, Ticket(long=True))
        with slots.hold(second):
            assert slots.threads_each() == 4
            second.long = True
            assert not slots.must_give_way(second)
            quick = pool.submit(run, Ticket(long=False))
            eventually(lambda: slots.must_give_way(second))
            assert not slots.must_give_way(first)
        quick.result()
    assert order == ["quick", "long"]
