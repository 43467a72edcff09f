"""A job that runs once, whichever machines start it, and resumes where a dead worker stopped."""

import sys

import fencepost

PAGES = 5


def export(client: fencepost.Client) -> None:
    with client.hold("examples/export", ttl_seconds=30, wait_seconds=600, once=True) as lease:
        first = lease.checkpoint.data["next_page"] if lease.checkpoint else 0
        for page in range(first, PAGES):
            lease.wait_until_safe()
            # A real job would hand the token to a guard, with the write.
            print(f"page {page} written with token {lease.fencing_token}")
            lease.save_checkpoint({"next_page": page + 1})
        lease.result = {"pages": PAGES}


try:
    with fencepost.Client() as client:
        export(client)
except fencepost.Completed as done:
    print(f"already done: {done.receipt.result['pages']} pages")
except fencepost.FencepostError as error:
    sys.exit(str(error))
