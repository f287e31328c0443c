"""The demo, and the simulated providers that it and the tests probe."""
