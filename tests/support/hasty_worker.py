"""`stridula`, with a fault put in: the worker acks all that it has read."""

from stream_app.cli.main import main
from stream_app.worker.acks import Ledger

if __name__ == "__main__":
    Ledger.ackable = lambda self, runs: dict(self.next_offsets)
    main()
