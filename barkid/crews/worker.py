"""The program of a worker process. It ends when its input does, and so with its parent."""

import os
import pickle
import sys
from contextlib import suppress


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a plugin's prints must not mix with the replies
    with suppress(EOFError):
        while True:
            job, messages = pickle.load(sys.stdin.buffer)
            if job is not None:
                runner = pickle.loads(job)
            pickle.dump([runner(message) for message in messages], replies)
            replies.flush()


if __name__ == "__main__":
    main()
