"""What `init`, `generate-ci` and `chat` write for a user."""
