"""Plumbing that knows no queues."""
