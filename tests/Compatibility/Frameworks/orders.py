"""A Celery app. Run by itself, it calls its worker and prints the answers."""

import os

from celery import Celery
from celery.exceptions import Reject
from kombu import Exchange, Queue

LIMIT_SECONDS = 100
DEAD_LETTERS = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "errors"}

app = Celery("orders", broker=os.environ["BROKER"], backend="rpc://")
app.conf.update(
    task_acks_late=True,
    task_default_queue="orders",
    task_queues=[Queue("orders", Exchange("orders"), "orders", queue_arguments=DEAD_LETTERS, max_priority=5)],
    broker_transport_options={"confirm_publish": True},
)


@app.task(name="double")
def double(number):
    return 2 * number


@app.task(name="order", bind=True)
def order(task, item):
    if item == "bad":
        raise Reject("Out of stock.", requeue=False)
    if task.request.retries == 0:
        raise task.retry(countdown=0.1)
    return f"attempt {task.request.retries + 1}"


if __name__ == "__main__":
    with app.connection() as connection:
        Queue("errors").bind(connection).declare()

    # The worker holds this one until it is due, and gets no other unless it can raise its prefetch count.
    double.apply_async((0,), countdown=3600)
    order.delay("bad")
    print(double.apply_async((21,), priority=3).get(timeout=LIMIT_SECONDS))
    print(order.delay("flaky").get(timeout=LIMIT_SECONDS))
    [reply] = app.control.ping(timeout=LIMIT_SECONDS, limit=1)
    print(*(answer["ok"] for answer in reply.values()))
