"""Answers to the protocol's requests and notifications, one feature in each module."""
