"""The child process in which models run, and the messages that it exchanges."""
