"""How long evidence and history are kept."""

from datetime import timedelta

PASSES = timedelta(days=2)
PASS_TRANSCRIPTS = timedelta(hours=12)
FAILURES = timedelta(days=30)
FAILURES_A_ROUTE = 1_000  # A route that fails for ever must not fill the disk.
HAND_TESTS = FAILURES  # Whatever their outcome: somebody asked for them.
ROLLUPS = timedelta(days=397)  # 13 months.
LIVE_HOURS = timedelta(days=35)  # Hourly rollups of reports. The daily ones follow ROLLUPS.
SNAPSHOTS_A_CHAIN = 500
BATCH_IDS = timedelta(days=1)
