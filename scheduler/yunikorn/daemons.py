"""Making room for a DaemonSet's pod on its one node."""

from scheduler.yunikorn.applications import Ask
from scheduler.yunikorn.books import Books
from scheduler.yunikorn.resources import add, within


def daemon_victims(books: Books, ask: Ask) -> list[Ask]:
    """Pods that together hold as much as the ask, whatever their queues' guarantees and whatever is free."""
    residents = (books.asks[key] for key in books.state.residents[ask.reserved] if key in books.asks)
    exposed = [
        each
        for each in residents
        if each.row >= 0 and each.priority <= ask.priority and not (each.required_node or each.preempted)
    ]
    exposed.sort(key=_order)
    victims, total = [], dict.fromkeys(ask.demand, 0)
    for victim in exposed:
        if within(ask.demand, total):
            break
        victims.append(victim)
        add(total, victim.demand)
    add(total, books.nodes.available(ask.reserved, ask.demand))
    return victims if within(ask.demand, total) else []


def _order(ask: Ask) -> tuple[int, int, float, list[tuple[str, int]]]:
    """Unlike preemption between queues, this goes by priority, and spares an originator most. The smaller is first."""
    return 2 if ask.originator else ask.opted_out, ask.priority, -ask.created, sorted(ask.demand.items())
