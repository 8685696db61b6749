"""What to change so that guards fire: hints for the monitor's log, `doctor` and `learn`."""
