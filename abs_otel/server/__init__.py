"""The running monitor: its three ports, its clock and its threads."""
